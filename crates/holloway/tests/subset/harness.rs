//! Runs a function natively and then through the JIT, and compares all that can be seen of it.

use std::cell::RefCell;
use std::fmt::Debug;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use holloway::Config;

/// Makes a test of each function, which is marked and called from a portal.
///
/// A parameter takes each of its type's [`Edges`], or each value after its `=`. A name in brackets
/// is a `&mut` to a new default value, which is compared afterwards. A function that is `inline`
/// must leave no call of native Rust in its traces unless it panics; a `mixed` one may.
macro_rules! agree {
    ($(
        $(#[$attribute:meta])*
        $mode:ident fn $test:ident($($name:ident: $ty:ty $(= $values:expr)?),*)
        $([$state:ident: $State:ty])? $(-> $result:ty)? { $($body:tt)* }
    )*) => {$(
        #[test]
        $(#[$attribute])*
        fn $test() {
            #[holloway::jit(unroll_safe)]
            fn subject($($name: $ty,)* $($state: &mut $State)?) $(-> $result)? { $($body)* }

            #[holloway::jit]
            fn portal($($name: $ty,)* $($state: &mut $State)?) $(-> $result)? {
                holloway::merge_point!();
                subject($($name,)* $($state)?)
            }

            let mut cases: Vec<Box<dyn Fn() -> $crate::harness::Run>> = Vec::new();
            agree!(@each [$($name: $ty $(= $values)?,)*] cases.push(Box::new(move || {
                $(let mut $state = <$State>::default();)?
                let outcome = $crate::harness::outcome(|| portal($($name,)* $(&mut $state)?));
                let (inputs, memory) = (($($name,)*), [$(format!("{:?}", $state))?].into());
                $crate::harness::Run { inputs: format!("{inputs:?}"), outcome, memory }
            })));
            $crate::harness::$mode(&cases);
        }
    )*};
    (@each [] $action:expr) => { $action };
    (@each [$name:ident: $ty:ty = $values:expr, $($rest:tt)*] $action:expr) => {
        for $name in $values {
            agree!(@each [$($rest)*] $action);
        }
    };
    (@each [$name:ident: $ty:ty, $($rest:tt)*] $action:expr) => {
        agree!(@each [$name: $ty = <$ty as $crate::harness::Edges>::edges(), $($rest)*] $action)
    };
}

/// What one call did.
#[derive(PartialEq, Debug)]
pub struct Run {
    pub inputs: String,
    /// The result, or the panic's place and message.
    pub outcome: Result<String, String>,
    pub memory: Vec<String>,
}

type Case = Box<dyn Fn() -> Run>;

thread_local! {
    /// While a call is watched: the panics that it has raised.
    static PANICS: RefCell<Option<String>> = const { RefCell::new(None) };
}

pub fn outcome<T: Debug>(call: impl FnOnce() -> T) -> Result<String, String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            PANICS.with_borrow_mut(|panics| match (panics, info.location()) {
                (Some(panics), Some(at)) => {
                    *panics += &format!("{}:{}: {:?}", at.file(), at.line(), info.payload_as_str());
                }
                _ => report(info),
            });
        }));
    });
    PANICS.set(Some(String::new()));
    let result = panic::catch_unwind(AssertUnwindSafe(call));
    let panics = PANICS.take().expect("set above");
    result.map(|value| format!("{value:?}")).map_err(|_| panics)
}

/// Runs each case until it has been traced and compiled, and gives the traces.
fn compare(cases: &[(&Case, Run)], tier: &str, bridge_threshold: u32) -> Vec<String> {
    let settings = format!(
        "threshold=1,function_threshold=1,strict,tier={tier},bridge_threshold={bridge_threshold}"
    );
    let ((), log) = holloway::testing::observe(&settings, || {
        for (case, expected) in cases.iter().cycle().take(4 * cases.len()) {
            assert_eq!(case(), *expected, "the JIT (left) differs from native code (right)");
        }
    });
    assert!(log.statistics().entries > 0, "no compiled code ran");
    log.events("compiled").iter().map(|event| event["trace"].clone()).collect()
}

/// Compares every case, and gives the traces of those that do not panic.
fn traces(cases: &[Case]) -> Vec<String> {
    Config::default().enabled(false).install();
    let mut cases: Vec<_> = cases.iter().map(|case| (case, case())).collect();
    cases.sort_by_key(|(_, run)| run.outcome.is_err());
    let returning = cases.partition_point(|(_, run)| run.outcome.is_ok());
    // Without bridges, the blackhole finishes each call that leaves the first trace.
    compare(&cases, "trace", u32::MAX);
    compare(&cases, "method", 1);
    if returning < cases.len() {
        compare(&cases, "trace", 1);
    }
    compare(&cases[..returning], "trace", 1)
}

fn native_call(traces: &[String]) -> Option<&String> {
    traces.iter().find(|trace| trace.contains("packed"))
}

pub fn inline(cases: &[Case]) {
    if let Some(trace) = native_call(&traces(cases)) {
        panic!("a trace calls native code:\n{trace}");
    }
}

pub fn mixed(cases: &[Case]) {
    assert!(native_call(&traces(cases)).is_some(), "no trace calls native code: write `inline`");
}

/// The values of a type at which operations tend to go wrong.
pub trait Edges: Sized {
    fn edges() -> Vec<Self>;
}

macro_rules! edges {
    ($($($ty:ty),* => $values:expr;)*) => {$($(
        impl Edges for $ty {
            fn edges() -> Vec<Self> {
                $values.into()
            }
        }
    )*)*};
}

edges! {
    i8, i16, i32, i64, isize =>
        [3, 0, 1, -1, -7, Self::BITS as Self, Self::MAX / 2 + 2, Self::MAX, Self::MIN];
    u8, u16, u32, u64, usize => [3, 0, 1, 7, Self::BITS as Self, Self::MAX / 2 + 1, Self::MAX];
    f32, f64 => [
        1.5, 0.0, -0.0, -2.5, 300.7, -4e9, 3e9, 1e19, Self::MIN_POSITIVE, Self::INFINITY,
        Self::NEG_INFINITY, Self::NAN,
    ];
    bool => [false, true];
    char => ['a', '\0', '7', 'é', char::MAX];
    Option<i64> => [Some(3), None, Some(0), Some(-8)];
    Result<i64, u8> => [Ok(3), Err(2), Ok(-8), Err(255)];
    &'static [i64] => [&[5, -6, 7, 8, 20][..], &[], &[1], &[2, 3]];
    &'static str => ["add", "", "sub", "addé"];
}
