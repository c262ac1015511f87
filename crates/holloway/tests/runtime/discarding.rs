//! Code, places and profiles do not keep alive the objects that they were made for.

use holloway::gc::{self, Frame, Gc, Heap, Quasi, Root, Trace, Weak};
use holloway::hint::{conditional_call, promote};
use holloway::{Config, Jit, jit, loop_header, merge_point};

use crate::harness::{Report, TIERS, observe};

#[derive(Jit, Trace)]
struct Thing {
    number: i64,
    factor: Quasi<i64>,
}

type Held = Root<Gc<Thing>>;

fn thing(number: i64) -> Held {
    Root::new(Gc::new(Thing { number, factor: Quasi::new(1) }))
}

/// Nothing else holds what this makes.
#[jit(elidable)]
fn doubled(thing: Gc<Thing>) -> Gc<(i64, Gc<Thing>)> {
    Gc::new((2 * thing.number, thing))
}

fn opaque(made: Gc<(i64, Gc<Thing>)>) -> i64 {
    made.0
}

#[jit]
fn run(code: Gc<Thing>, promoted: Gc<Thing>, mut turns: i64, mut sum: i64) -> i64 {
    loop {
        merge_point!(green(code));
        sum += opaque(doubled(code)) * code.factor.get() + promote(promoted).number;
        turns -= 1;
        if turns == 0 {
            return sum;
        }
        loop_header!();
    }
}

fn check(code: &Held, promoted: &Held) {
    let each = 2 * code.number * code.factor.get() + promoted.number;
    assert_eq!(run(**code, **promoted, 100, 0), 100 * each);
}

/// Overwrites the stack that finished calls have used, and collects until only what is held survives.
#[inline(never)]
fn collect() {
    std::hint::black_box(&mut [0_u8; 256 << 10]);
    gc::collect();
}

#[inline(never)]
fn apart<R>(action: impl FnOnce() -> R) -> R {
    action()
}

/// Runs a program in each tier, with conservative collections and then with exact ones.
fn in_each_tier(program: impl Fn(), judge: impl Fn(&str, Report)) {
    for is_exact in [false, true] {
        if is_exact {
            Frame::<i64>::declare_exact(|_| ());
        }
        for (tier, settings) in TIERS.into_iter().flat_map(|tier| [(tier, ""), (tier, "stress=50")])
        {
            let config = Config::default().with_gc(&format!("limit=64m,{settings}")).unwrap();
            // SAFETY: every reference is on the stack or rooted.
            let _heap = unsafe { Heap::new(&config) };
            judge(tier, observe(&format!("tier={tier}"), &program).1);
        }
    }
}

fn roots(report: &Report) -> u64 {
    report.statistics().traces + report.statistics().methods
}

#[test]
fn greens_and_promoted_objects_die() {
    let program = || {
        let lasting = thing(1);
        let heat = |number| {
            let (code, promoted) = (thing(number), thing(-number));
            check(&code, &lasting);
            check(&lasting, &promoted);
            [Weak::new(*code), Weak::new(*promoted)]
        };
        let mut all = Root::new(Vec::new());
        for number in 0..10 {
            let weak = apart(|| heat(number));
            all.extend(weak);
        }
        collect();
        // A stale word may hold one of each.
        assert!(all.iter().filter_map(Weak::get).count() <= 2);
        (0..10).for_each(|number| _ = heat(number));
    };
    in_each_tier(program, |_, report| assert!(report.events("discarded").len() >= 9));
}

#[test]
fn what_only_an_elidable_call_gave_lives_as_long_as_its_code() {
    let program = || {
        let (code, promoted) = (thing(3), thing(4));
        for _ in 0..10 {
            apart(|| check(&code, &promoted));
            collect();
        }
    };
    in_each_tier(program, |_, report| {
        assert!(report.events("discarded").is_empty() && roots(&report) <= 3)
    });
}

#[test]
fn a_bridge_goes_without_its_root() {
    let program = || {
        let (code, lasting) = (thing(3), thing(4));
        (0..5).for_each(|_| check(&code, &lasting));
        for number in 0..8 {
            apart(|| check(&code, &thing(number)));
            collect();
            check(&code, &lasting);
        }
    };
    in_each_tier(program, |tier, report| {
        if tier != "method" {
            let (discarded, bridges) = (report.events("discarded"), report.compiled("bridge"));
            assert!(discarded.len() >= 7);
            assert!(discarded.iter().all(|event| bridges.iter().any(|it| it["id"] == event["id"])));
        }
    });
}

#[test]
fn a_site_whose_objects_keep_dying_ends_up_generic() {
    let compiled = |rounds| {
        let counts = std::cell::RefCell::new(Vec::new());
        let program = || {
            let code = thing(3);
            for number in 0..rounds {
                apart(|| check(&code, &thing(number)));
                collect();
            }
        };
        in_each_tier(program, |tier, report| {
            counts.borrow_mut().extend((tier != "trace").then(|| roots(&report)));
        });
        counts.into_inner()
    };
    let counts = compiled(150);
    assert!(counts.iter().all(|&count| count < 90), "{counts:?}");
}

#[test]
fn a_write_to_what_only_dead_code_folded_earns_no_strike() {
    #[jit]
    fn scale(code: Gc<Thing>, mut turns: i64, shared: Gc<Thing>) -> i64 {
        loop {
            merge_point!(green(code));
            turns -= promote(shared).factor.get().signum();
            if turns == 0 {
                return code.number;
            }
            loop_header!();
        }
    }
    let program = || {
        let shared = thing(0);
        for number in 1..20 {
            apart(|| scale(*thing(number), 100, *shared));
            collect();
            shared.factor.set(number);
        }
        let (last, before) = (thing(0), holloway::statistics().invalidations);
        scale(*last, 100, *shared);
        shared.factor.set(1);
        assert!(holloway::statistics().invalidations > before, "it is still folded");
    };
    Frame::<i64>::declare_exact(|_| ());
    in_each_tier(program, |_, _| ());
}

#[test]
fn code_that_loses_a_premise_while_it_runs_is_safe() {
    #[jit]
    fn outlive(first: Gc<Thing>, mut turns: i64, mut sum: i64) -> i64 {
        loop {
            merge_point!();
            let made = doubled(promote(first));
            conditional_call(turns % 16 == 0, |()| gc::collect_ignoring_stack(), ());
            sum += opaque(made);
            turns -= 1;
            if turns == 0 {
                return sum;
            }
            loop_header!();
        }
    }
    in_each_tier(
        || assert_eq!(outlive(apart(|| *thing(7)), 200, 0), 2800),
        |_, report| assert!(roots(&report) > 0),
    );
}
