//! The page, in a browser. A browser is dear to start, so one test takes all the cases through one.

use std::fs;
use std::os::unix::fs::symlink;

use holloway::jit;
use holloway_report::{Page, Sources};
use serde_json::{Value, json};

use crate::browser::Browser;
use crate::guest::{EAGER, log_of};

#[test]
fn the_page_works_in_a_browser() {
    let browser = &mut Browser::start();
    a_real_guest_leads_from_a_finding_to_its_code(browser);
    counts_and_times_are_in_the_tree_the_code_and_the_timeline(browser);
    a_method_has_a_graph(browser);
    names_stay_text(browser);
    old_cut_joined_and_idle_logs_have_pages(browser);
    ten_thousand_traces_make_few_elements(browser);
}

const SELECTED: &str = "#operations [aria-current]";
const NAME: &str = "main.toy:1";

/// A log of one JIT, whose events come 1 ms apart. Its only location and its only Rust file have this name.
fn log(name: &str, events: impl IntoIterator<Item = Value>) -> String {
    let rust = json!({"file": name, "line": 1, "function": name});
    let start = [
        json!({"event": "start", "version": 1}),
        json!({"event": "names", "from": [0, 0], "guest": [name], "rust": [rust]}),
    ];
    let events = start.into_iter().chain(events).chain([json!({"event": "summary", "runs": []})]);
    let line = |(mut event, index): (Value, u64)| {
        (event["jit"], event["time_us"]) = (0.into(), (1000 * index).into());
        format!("{event}\n")
    };
    events.zip(0..).map(line).collect()
}

/// Each line after the inputs has the next position from 1, and one instruction of one byte.
fn compiled(id: u32, kind: &str, location: &str, trace: &str) -> Value {
    let positions = 1..trace.lines().count();
    json!({
        "event": "compiled", "id": id, "kind": kind, "location": location, "trace": trace,
        "code_offset": 100 * id, "code_bytes": 100, "tracing_us": 1, "optimising_us": 1, "assembling_us": 1,
        "operations": Value::from_iter(positions.clone().map(|at| json!([at, 0, 0]))),
        "code": Value::from_iter(positions.map(|at| json!([at, at, format!("op{id}_{at}")]))),
    })
}

const LOOP: &str =
    "[i0]\ni1 = int_lt(i0, 9)\ndeferred i2 = int_neg(i0)\nguard_true(i1, exit=7) [i2]\njump(i0)";

fn bridge(id: u32, parent: u32, location: &str) -> Value {
    let mut bridge = compiled(id, "bridge", location, LOOP);
    (bridge["parent"], bridge["jumps_to"]) = (json!([parent, 3]), json!(0));
    bridge
}

fn forgotten(number: i64) -> i64 {
    number ^ 5
}

#[jit]
fn step(turn: i64) -> i64 {
    if turn % 8 == 0 { 1 } else { forgotten(turn) } // called here
}

fn a_real_guest_leads_from_a_finding_to_its_code(browser: &mut Browser) {
    let mut sources = Sources::default();
    sources.add(concat!(env!("CARGO_MANIFEST_DIR"), "/../..").as_ref()).unwrap();
    let (_, log) = log_of(&format!("{EAGER},log=unsampled,tier=trace"), guest!(step; 100));
    browser.open(&log, "toy.jsonl", &sources);
    browser.shows("#hot .place", &[NAME]);
    browser.click(".findings h3 a");
    browser.shows(&format!("{SELECTED} .note"), &["calls forgotten: it has no #[jit]"]);
    browser.shows(&format!("{SELECTED} .guest"), &["main.toy:2"]);
    let line = include_str!("page.rs").lines().find(|it| it.ends_with("// called here")).unwrap();
    browser.shows(&format!("{SELECTED} .rust .source"), &[line.trim()]);
    browser.expect(
        &format!("document.querySelector('{SELECTED} .machine').childElementCount > 0"),
        true,
    );

    let (_, log) = log_of(&format!("{EAGER},log=unsampled,tier=method"), guest!(step; 100));
    browser.open(&log, "toy.jsonl", &sources);
    browser.click("#hot .place");
    browser.counts(".block.header.looping", 1);
}

fn counts_and_times_are_in_the_tree_the_code_and_the_timeline(browser: &mut Browser) {
    let samples = json!({
        "event": "samples", "cpu_us": 50_000, "tracing_us": 10_000, "compiling_us": 0, "logging_us": 0,
        "collector_us": 0, "ticks": 5, "interpreter": 1, "entering": 0, "code": [1, 1, 104], "calls": [],
        "collections": [], "exits": [],
    });
    let events = [
        compiled(0, "loop", NAME, LOOP),
        bridge(1, 0, NAME),
        json!({"event": "aborted", "location": NAME, "reason": "by chance", "cause": "chance"}),
        json!({"event": "collected", "minor": 2, "major": 1, "pause_us": 3000, "used_bytes": 2048}),
        samples,
        json!({"event": "counts", "entries": [[0, 12]], "runs": [[1, 3456]], "exits": [[0, 3, 78]]}),
        json!({"event": "invalidated", "id": 1}),
    ];
    browser.open(&log(NAME, events), "", &Sources::default());
    browser.shows("#split b", &["20%", "20%", "0%", "60%", "0%", "0%", "0%"]);

    browser.click("nav [href^='#tree']");
    browser.shows(
        "#pieces .root td",
        &["loop 0", "main.toy:1 · 1 bridge", "20 ms", "60%", "12", "", "78", "100 B"],
    );
    browser.shows("#pieces tr:not(.root) .number", &["10 ms", "", "3,456", "0", "100 B"]);
    browser.click("#pieces button");
    browser.counts("#pieces tr", 1);

    browser.click("#pieces .piece");
    browser.shows("#operations .ir b", &["int_lt", "guard_true", "jump"]);
    browser.press("h");
    browser.shows(
        &format!("{SELECTED} :is(.time, .ir, .machine)"),
        &["20 ms", "i1 = int_lt(i0, 9)", "0001op0_1"],
    );
    browser.shows("[data-row='3'] .ir", &["guard_true(i1) 78 exits→ bridge 1 3,456 runs"]);
    browser.click("#detail");
    browser.shows("#operations .ir b", &["int_lt", "int_neg", "guard_true", "jump"]);
    browser.click(".onward a");
    browser.shows("h1", &["bridge 1 main.toy:1 invalidated"]);
    browser.evaluate("history.back()");
    browser.shows(&format!("h1 .kind, {SELECTED} .at"), &["loop 0", "3"]);
    browser.evaluate("history.forward()");
    browser.click("#parent a");
    browser.expect("location.hash", "#code?piece=0&at=3");

    browser.search("OP1_4");
    browser.shows(".results :is(.kind, mark)", &["bridge 1", "op1_4"]);
    browser.press("Enter");
    browser.press("Enter");
    browser.shows(&format!("h1 .kind, {SELECTED} .at"), &["bridge 1", "4"]);

    browser.click("nav [href^='#timeline']");
    browser.shows(
        ".chart .mark title",
        &[
            "loop: main.toy:1",
            "bridge: main.toy:1",
            "aborted: main.toy:1",
            "invalidated: main.toy:1",
        ],
    );
    browser.shows(".pause.major title", &["2 minor, 1 major: 3.0 ms"]);
    browser.counts(".heap, .area:not([d=''])", 1 + 3);
    browser.drag(".chart svg", 550.0);
    browser.shows("#events td:nth-child(2)", &["invalidated bridge 1"]);
}

fn a_method_has_a_graph(browser: &mut Browser) {
    let method = "function [i0]\ngoto b1(i0, 0)\nblock b1 [i1, i2]\nswitch(i1) 0: b2(i1, 1:i32), 1: b3, else: b4\n\
        block b2 [i3, i4:i32]\nbranch(i3) b1(i3, 1), b4\nblock b3 cold\nguard_always_fails() []\nfinish()\n\
        block b4\nfinish(i2)";
    browser.open(&log(NAME, [compiled(0, "method", NAME, method)]), "", &Sources::default());
    browser.click("#hot .place");
    browser.shows(".block.looping .name", &["b1 ↺", "b2"]);
    browser.shows(".block.cold.exit .name, .block.return .name", &["b3", "b4"]);
    let places = "[...document.querySelectorAll('.block')].map((it) => it.getBoundingClientRect())";
    let overlap =
        "(a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom";
    browser.expect(
        &format!("{places}.flatMap((a) => {places}.filter((b) => ({overlap})(a, b))).length"),
        5,
    );
    browser.click(".block[data-name=b3]");
    browser.shows(&format!("{SELECTED} .ir"), &["block b3 cold"]);
    browser.press("ArrowUp");
    browser.shows(&format!("{SELECTED} .ir"), &["block b1 [i1, i2]"]);

    let phone = json!({"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": false});
    browser.call("Emulation.setDeviceMetricsOverride", phone);
    browser.expect("innerWidth === 360 && document.documentElement.scrollWidth <= 360", true);
    browser.call("Emulation.clearDeviceMetricsOverride", json!({}));
}

fn names_stay_text(browser: &mut Browser) {
    let markup = "</script><img src=x onerror=alert(1)><!--<script>&lt;\"'\\\u{2028}{nonce}.";
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("__proto__"), markup).unwrap();
    let mut sources = Sources::default();
    sources.add(folder.path()).unwrap();
    for name in [markup, "__proto__"] {
        let mut root =
            compiled(0, name, name, &format!("function [i0]\n{name}\nblock {name}\ngoto {name}"));
        root["notes"] = json!([{"note": "call", "at": 1, "callee": name, "why": name}]);
        root["code"] = json!([[0, 1, name]]);
        let abort =
            json!({"event": "aborted", "location": name, "reason": name, "cause": "length"});
        let events =
            [root, bridge(1, 0, name), abort, json!({"event": "disabled", "reason": name})];
        browser.open(&log(name, events), name, &sources);
        let mut check = |tab: &str, selector, count| {
            browser.click(&format!("nav [href^='#{tab}']"));
            browser.shows(selector, &vec![name; count]);
            browser.counts("main :is(img, script)", 0);
        };
        check("overview", "#title, #hot .place, #hot .kind, .findings .place", 4);
        check("timeline", "#events .place", 3);
        check("tree", "#pieces .root .place", 1);
        check("code", "h1 .place, [data-row='1'] :is(.guest .place, .note code)", 3);
        browser.shows("[data-row='1'] .source", &[markup][..usize::from(name != markup)]);
        browser.search(name);
        browser.counts(".results li", 2);
        browser.counts("img, script:not([type])", 1);
    }
    let injection = "try { document.body.innerHTML = '<b>' } catch (error) { error.name }";
    browser.call("Log.disable", json!({}));
    assert_eq!(browser.evaluate(injection), "TypeError");
    let fetching = "fetch('data:,text').then(() => 'fetched', () => 'refused')";
    assert_eq!(browser.evaluate(fetching), "refused");
    browser.call("Log.clear", json!({}));
    browser.call("Log.enable", json!({}));
}

fn old_cut_joined_and_idle_logs_have_pages(browser: &mut Browser) {
    let old = include_str!("unsampled-version-1.jsonl");
    browser.open(old, "", &Sources::default());
    browser.shows("#split li:first-child b", &["?"]);
    browser.click("#hot .place");
    browser.shows(
        ".listing th:not(.time, .guest, .rust, .at, .machine), .facts > :last-child dd",
        &["1 bridge", "IR"],
    );
    browser.search("int_mul_high");
    browser.click(".hit");
    browser.shows(&format!("{SELECTED} mark"), &["int_mul_high"]);

    // Both JITs have a piece 0, and a location 0.
    let [first, second] =
        [NAME, "other.toy:7"].map(|name| log(name, [compiled(0, "loop", name, LOOP)]));
    browser.open(&format!("{first}{}", &second[..second.len() - 9]), "", &Sources::default());
    browser
        .shows(".warning", &["Warning: the log is cut off in line 8, and is reported up to there"]);
    browser.click("#hot tr:last-child .place");
    browser.shows("h1 .place, .new.guest", &["other.toy:7", "other.toy:7"]);
    browser.click("nav [href^='#timeline']");
    browser.shows("#events .number", &["0.0020 s", "0.0050 s"]);

    browser.open(&log(NAME, []), "", &Sources::default());
    for view in ["tree", "code", "overview"] {
        browser.click(&format!("nav [href^='#{view}']"));
        browser.counts(&format!("nav [aria-current][href^='#{view}']"), 1);
        browser.expect(
            "document.querySelector('.empty').innerText.startsWith('Nothing was compiled')",
            true,
        );
    }
    browser.click("nav [href^='#timeline']");
    browser.counts(".chart svg, .mark", 1);
}

fn ten_thousand_traces_make_few_elements(browser: &mut Browser) {
    // Half of them are one chain of bridges.
    let piece = |id| match id {
        ..5000 => compiled(id, "loop", &format!("big.toy:{id}"), LOOP),
        _ => bridge(id, id - 1, NAME),
    };
    browser.open(&log(NAME, (0..10_000).map(piece)), "", &Sources::default());
    let is_small = "document.querySelectorAll('main *').length < 8000";
    for (fragment, selector, texts) in [
        ("overview", "#hot tr:first-child .kind", ["loop"]),
        ("timeline", "#events tr:first-child .kind", ["loop 0"]),
        ("tree?piece=9999", "#pieces [aria-current] .kind", ["bridge 9999"]),
        ("search?q=guard_true", "#status", ["30 among the 30 hottest of 10,000 pieces of code"]),
        ("search?q=op9998_3", ".results .kind", ["bridge 9998"]),
        ("search?q=big.toy:49", "#status", ["1 among all 10,000 pieces of code"]),
    ] {
        browser.evaluate(&format!("location.hash = '{fragment}'"));
        browser.shows(selector, &texts);
        assert_eq!(browser.evaluate(is_small), true, "{fragment}");
    }
}

#[test]
fn only_regular_files_under_the_folder_are_quoted() {
    let outside = tempfile::tempdir().unwrap();
    let (folder, secret) = (outside.path().join("src"), outside.path().join("src-secret"));
    fs::create_dir_all(folder.join("inner")).unwrap();
    fs::write(&secret, "quoted").unwrap();
    fs::write(folder.join("a.toy"), b"\xff\r\n  quoted\r\n").unwrap();
    symlink(&secret, folder.join("out")).unwrap();
    symlink(outside.path(), folder.join("up")).unwrap();
    symlink("a.toy", folder.join("in")).unwrap();
    // Reading it would never end.
    assert!(
        std::process::Command::new("mkfifo").arg(folder.join("pipe")).status().unwrap().success()
    );
    let mut sources = Sources::default();
    sources.add(&folder).unwrap();
    let is_quoted = |name: &str, sources: &Sources| {
        let mut html = Vec::new();
        Page::read(log(name, []).as_bytes()).unwrap().write("", sources, &mut html).unwrap();
        String::from_utf8(html).unwrap().contains(r#""text":"quoted""#)
    };
    let inside = format!("{}/a.toy:2", folder.display());
    for name in ["a.toy:2", "./inner/../a.toy:2", "in:2", &inside] {
        assert!(is_quoted(name, &sources) && !is_quoted(name, &Sources::default()), "{name}");
    }
    let absolute = format!("{}:1", secret.display());
    for name in [
        "../src-secret:1",
        &absolute,
        "out:1",
        "up/src-secret:1",
        "pipe:1",
        "inner:1",
        "a.toy:0",
        "a.toy:3",
    ] {
        assert!(!is_quoted(name, &sources), "{name}");
    }
}
