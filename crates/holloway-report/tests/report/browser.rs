//! Drives a headless Chromium by the DevTools protocol, over its pipes.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use holloway_report::{Page, Sources};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Only so that a failure ends.
const PATIENCE: Duration = Duration::from_secs(120);
const FLAGS: &str = "--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync --disable-extensions \
    --disable-dev-shm-usage --window-size=1400,1000";

pub struct Browser {
    process: Child,
    messages: Receiver<Value>,
    folder: TempDir,
    session: Option<Value>,
    calls: u64,
}

fn program() -> String {
    let is_on_path = |name: &&str| {
        env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|it| it.join(name).is_file())
    };
    let found = ["chromium", "chromium-browser", "google-chrome"].into_iter().find(is_on_path);
    env::var("HOLLOWAY_CHROMIUM").ok().or(found.map(String::from)).expect(
        "the page's tests need a browser: `apt-get install chromium`, or set HOLLOWAY_CHROMIUM to the path of one",
    )
}

impl Browser {
    pub fn start() -> Browser {
        let folder = tempfile::tempdir().unwrap();
        let is_root = folder.path().metadata().unwrap().uid() == 0;
        // It takes calls on descriptor 3, and answers on 4.
        let mut process = Command::new("sh")
            .args(["-c", r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >errors 2>&1"#, &program()])
            .args(FLAGS.split_whitespace().chain(is_root.then_some("--no-sandbox")))
            .arg("--host-resolver-rules=MAP * ~NOTFOUND")
            .arg(format!("--user-data-dir={}/profile", folder.path().display()))
            .current_dir(&folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (sender, messages) = mpsc::channel();
        let mut answers = BufReader::new(process.stdout.take().unwrap()).split(0);
        thread::spawn(move || {
            answers.try_for_each(|it| sender.send(serde_json::from_slice(&it.ok()?).ok()?).ok())
        });
        let mut browser = Browser { process, messages, folder, session: None, calls: 0 };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let target = json!({"targetId": target["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", target)["sessionId"].take());
        browser.call("Runtime.enable", json!({}));
        browser.call("Log.enable", json!({}));
        browser
    }

    /// Fails on any uncaught error of the script's, and on anything that the page's policy had to refuse.
    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut call = json!({"id": self.calls, "method": method, "params": params});
        self.session.iter().for_each(|session| call["sessionId"] = session.clone());
        // If it has gone, the lack of an answer says so.
        let _ = self.process.stdin.as_ref().unwrap().write_all(format!("{call}\0").as_bytes());
        loop {
            let Ok(mut message) = self.messages.recv_timeout(PATIENCE) else {
                let errors = fs::read_to_string(self.folder.path().join("errors"));
                panic!("`{}` does not answer: {}", program(), errors.unwrap_or_default());
            };
            let is_bad = message["method"] == "Runtime.exceptionThrown"
                || message["params"]["entry"]["level"] == "error"
                || message.get("error").or(message["result"].get("exceptionDetails")).is_some();
            assert!(!is_bad, "{message:#}\nduring {call}");
            if message["id"] == self.calls {
                return message["result"].take();
            }
        }
    }

    /// Writes the page of a log, and loads it.
    pub fn open(&mut self, log: &str, title: &str, sources: &Sources) {
        let name = format!("page-{}.html", self.calls);
        let path = self.folder.path().join(&name);
        let page = Page::read(log.as_bytes()).unwrap();
        page.write(title, sources, fs::File::create(&path).unwrap()).unwrap();
        self.call("Page.navigate", json!({"url": format!("file://{}", path.display())}));
        self.expect(
            &format!("location.href.endsWith('{name}') && document.readyState"),
            "complete",
        );
    }

    #[track_caller]
    pub fn evaluate(&mut self, script: &str) -> Value {
        let script = json!({"expression": script, "returnByValue": true, "awaitPromise": true});
        self.call("Runtime.evaluate", script)["result"]["value"].take()
    }

    /// Waits for a script to give a value.
    #[track_caller]
    pub fn expect(&mut self, script: &str, expected: impl Into<Value>) {
        let (expected, start) = (expected.into(), Instant::now());
        loop {
            let found = self.evaluate(script);
            if found == expected || start.elapsed() > PATIENCE / 4 {
                return assert_eq!(found, expected, "{script}");
            }
            thread::sleep(Duration::from_millis(20));
        }
    }

    /// Waits for the elements that a selector finds to show just these texts.
    #[track_caller]
    pub fn shows(&mut self, selector: &str, texts: &[&str]) {
        let text = "(it) => (it.innerText ?? it.textContent).trim()";
        self.expect(&format!("{}.map({text})", all(selector)), texts);
    }

    #[track_caller]
    pub fn counts(&mut self, selector: &str, count: usize) {
        self.expect(&format!("{}.length", all(selector)), count);
    }

    /// Presses the mouse in the middle of an element, and lets go some pixels to the right.
    #[track_caller]
    pub fn drag(&mut self, selector: &str, pixels: f64) {
        self.expect(&format!("{}.length > 0", all(selector)), true);
        let middle = self.evaluate(&format!(
            "{{ const [it] = {}; it.scrollIntoView({{block: 'center'}}); const [box] = it.getClientRects();
                [box.x + box.width / 2, box.y + box.height / 2] }}",
            all(selector)
        ));
        for (kind, right) in [("mousePressed", 0.0), ("mouseReleased", pixels)] {
            let (x, y) = (middle[0].as_f64().unwrap() + right, &middle[1]);
            let event = json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    #[track_caller]
    pub fn click(&mut self, selector: &str) {
        self.drag(selector, 0.0);
    }

    pub fn press(&mut self, key: &str) {
        let text = if key == "Enter" { "\r" } else { "" };
        self.call("Input.dispatchKeyEvent", json!({"type": "keyDown", "key": key, "text": text}));
    }

    /// Types a query, and waits for the search to pause or end.
    #[track_caller]
    pub fn search(&mut self, query: &str) {
        self.evaluate("document.activeElement.blur()");
        self.press("/");
        self.call("Input.insertText", json!({"text": query}));
        self.shows("h2:has([aria-busy=false]) mark", &[query]);
    }
}

fn all(selector: &str) -> String {
    format!("[...document.querySelectorAll({})]", json!(selector))
}

impl Drop for Browser {
    fn drop(&mut self) {
        // It ends when its pipe is closed, and then its folder can go.
        drop(self.process.stdin.take());
        while self.messages.recv_timeout(PATIENCE / 12).is_ok() {}
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
