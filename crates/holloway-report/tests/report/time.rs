//! Samples find their operations, and the clocks their activities.

use holloway::gc::{Gc, GcCell};
use holloway::jit;
use holloway_report::{Extent, Problem, Report};

use crate::guest::{EAGER, log_of, report, watch};

/// Repeats a program until its log has some lines of samples, which no load on the machine can change.
fn sampled(program: impl Fn() -> i64) -> Report {
    let (is_sampled, log) = watch(EAGER, |log| {
        (0..5000).map(|_| program()).any(|_| log().matches(r#""event":"samples""#).count() >= 8)
    });
    assert!(is_sampled, "no samples came");
    report(&log)
}

#[test]
fn findings_are_ranked_by_their_samples() {
    fn spin(turns: i64) -> i64 {
        (0..turns).fold(0, |sum, turn| std::hint::black_box(sum ^ turn))
    }
    fn brief(turn: i64) -> i64 {
        turn
    }
    #[jit]
    fn step(turn: i64) -> i64 {
        let before = brief(turn);
        before + spin(2000) + brief(turn + 1)
    }
    let report = sampled(guest!(step; 500));
    let [dear, cheap] = &report.findings[..] else { panic!("{}", report.text(Extent::Whole)) };
    assert!(
        dear.title().ends_with("`spin`") && dear.cost_us > 4.0 * cheap.cost_us,
        "{dear:?} {cheap:?}"
    );
    assert_eq!((dear.other_lines, cheap.other_lines), (0, 1));
    assert_eq!((&*report.hot[0].location, &*report.hot[0].kind), ("main.toy:1", "loop"));
    assert!(report.hot[0].time_us >= dear.cost_us);
}

#[test]
fn an_allocation_is_charged_for_its_code_and_its_collections() {
    #[jit]
    fn step(turn: i64, last: Gc<GcCell<Gc<i64>>>) -> i64 {
        last.set(Gc::new(turn));
        0
    }
    let report = sampled(
        guest!(step, last: Gc<GcCell<Gc<i64>>> = Gc::new(GcCell::new(Gc::new(0))); 1_000_000),
    );
    let (text, finding) = (report.text(Extent::Brief), &report.findings[0]);
    assert!(
        matches!(finding.problem, Problem::Allocation { .. }) && finding.cost_us > 0.0,
        "{text}"
    );
    assert!(text.contains(" minor and "), "{text}");
}

#[test]
fn time_is_split_by_the_clocks_and_then_by_the_samples() {
    let samples = |cpu, tracing, ticks| {
        format!(
            r#"{{"event":"samples","jit":0,"time_us":0,"cpu_us":{cpu},"tracing_us":{tracing},"compiling_us":50000,
            "logging_us":10000,"collector_us":40000,{ticks},"collections":[]}}"#
        )
        .replace('\n', "")
    };
    let log = [
        r#"{"event":"start","version":1,"jit":0,"time_us":0}"#.into(),
        samples(
            400_000,
            20_000,
            r#""ticks":60,"interpreter":4,"entering":1,"code":[],"calls":[],"exits":[]"#,
        ),
        samples(
            1_000_000,
            100_000,
            r#""ticks":90,"interpreter":0,"entering":0,"code":[1,2],"calls":[3],"exits":[]"#,
        ),
    ];
    let expected = "\
Where the time went: 1.00 s, with 150 samples
  interpreter      400 ms   40%
  tracing          100 ms   10%
  compiling         50 ms    5%
  compiled code    300 ms   30%  100 ms of it in native calls
  blackhole        100 ms   10%
  collector         40 ms    4%
  this log          10 ms    1%
";
    let text = report(&log.join("\n")).text(Extent::Brief);
    assert!(text.starts_with(expected), "{text}");
}

#[test]
fn a_report_says_why_there_is_no_code() {
    let text = |settings| report(&log_of(settings, || 0).1).text(Extent::Brief);
    assert!(text("off").contains("the JIT was off") && text("").contains("loop_header!()"));
}

#[test]
fn a_jit_that_is_replaced_while_it_runs_hands_its_time_over() {
    #[derive(holloway::Jit)]
    #[jit(opaque)]
    struct Successor(holloway::Config);
    #[jit(dont_look_inside)]
    fn step(turn: i64, successor: &Successor) -> i64 {
        if turn == 50 {
            successor.0.clone().install();
        }
        turn
    }
    let log = tempfile::NamedTempFile::new().unwrap();
    let config = holloway::Config::default().with(EAGER).unwrap().log(log.path());
    config.clone().install();
    guest!(step, successor: &Successor = &Successor(config.clone()); 100)();
    holloway::Config::default().install();

    let text = std::fs::read_to_string(log.path()).unwrap();
    let (before, after) = text.split_once(r#""jit":1,"#).unwrap();
    let is_old_samples =
        |line: &str| line.contains(r#""event":"samples""#) && line.contains(r#""jit":0,"#);
    assert!(before.lines().any(is_old_samples) && !after.lines().any(is_old_samples), "{text}");
    assert!(report(&text).warnings.is_empty());
}

#[test]
fn entries_that_cost_more_than_their_code_are_a_finding() {
    #[jit]
    fn double(pc: usize, number: i64) -> i64 {
        holloway::merge_point!(green(pc), location = crate::guest::describe);
        number * 2
    }
    #[jit]
    fn same(turn: i64) -> i64 {
        turn
    }
    let with_a_loop = guest!(same; 10);
    let report = sampled(|| with_a_loop() + (0..20_000).map(|it| double(4, it)).sum::<i64>());
    let finding = &report.findings[0];
    assert_eq!((&finding.problem, &*finding.guest[0]), (&Problem::Entries, "main.toy:5"));
    assert!(finding.cost_us > 0.0 && finding.advice().contains("make that loop a portal"));
}
