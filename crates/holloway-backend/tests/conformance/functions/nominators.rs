//! What advice does to the code, and what it cannot do.

use holloway_backend::nominate::{Loops, NoNominees, Nominations, Nominator};
use holloway_backend::{Features, Reason};
use holloway_ir::{Block, Cfg, Opcode, Trace, Value};

use super::pressure::crowded;
use super::{Listing, compile, lines};
use crate::{backend, parse};

struct Advising<F>(F);

impl<F: FnMut(&Trace, &Cfg, Block, &mut Nominations)> Nominator for Advising<F> {
    fn nominate(&mut self, function: &Trace, cfg: &Cfg, block: Block, out: &mut Nominations) {
        self.0(function, cfg, block, out);
    }
}

fn advising(advise: impl FnMut(&Trace, &Cfg, Block, &mut Nominations)) -> impl Nominator {
    Advising(advise)
}

fn first(function: &Trace, opcode: Opcode) -> Value {
    function.values().find(|&at| function[at].opcode == opcode).unwrap()
}

fn frame_accesses(listing: &Listing, opcodes: &[Opcode]) -> usize {
    listing.of(opcodes).filter(|line| listing.touches_frame(line)).count()
}

const SUM: &str = "function [i0:i32, i1:i32]; goto again(i0, 0:i32)
    block again [i2:i32, i3:i32]; i4 = int_mul_32(i2, i1); i5 = int_add_32(i3, i4); i6 = int_sub_32(i2, 1)
    branch(i6) again(i6, i5), end; block end; finish(i5)";

#[test]
fn a_nominator_sees_each_block_once_in_post_order() {
    let (backend, module, mut seen) = (backend(Features::ALL), parse(&lines(SUM)), Vec::new());
    compile(&backend, &module, &mut advising(|_, _, block, _| seen.push(block)));
    assert!(seen.iter().eq(Cfg::new(&module.root).order().iter().rev()));
}

#[test]
fn only_advice_keeps_a_loop_out_of_the_frame() {
    let body = [Opcode::IntMul, Opcode::IntAdd, Opcode::IntSub, Opcode::Branch];
    for listing in Listing::all(SUM, &mut Loops::default()) {
        assert_eq!(frame_accesses(&listing, &body), 0, "{listing}");
    }
    for listing in Listing::all(SUM, &mut NoNominees) {
        assert_ne!(frame_accesses(&listing, &body), 0, "{listing}");
    }
}

#[test]
fn a_value_that_is_live_on_exit_may_wait_in_a_register() {
    let text = "function [i0:i32]; i1 = int_neg_32(i0); goto again(i0)
        block again [i2:i32]; i3 = int_sub_32(i2, 1); branch(i3) again(i3), end
        block end; i4 = int_mul_32(i1, i1); finish(i4)";
    for is_told in [false, true] {
        let mut nominator = advising(|function, _, block, out| {
            function.params(block).for_each(|param| out.nominate(param));
            is_told.then(|| out.live_on_exit(first(function, Opcode::IntNeg)));
        });
        for listing in Listing::all(text, &mut nominator) {
            assert_eq!(listing.statistics.spills == 0, is_told, "{listing}");
        }
    }
}

#[test]
fn a_nominee_keeps_its_register_only_through_its_region() {
    // The value waits through the whole crowd, so it is the first to be evicted unless it is nominated.
    let each = |line: fn(usize) -> String| (0..40).map(line).collect::<String>();
    let text = format!(
        "memory word = i32 scale=4; function [i0:i32, p0]; i1 = int_invert_32(i0); guard_true(i1) []
        {}{}i2 = int_xor_32(i1, 5); finish(i2)",
        each(|n| format!("iv{n} = int_add_32(i0, {n})\n")),
        each(|n| format!("raw_store(p0, {n}, iv{n}, descr=word)\n")),
    );
    for (start, is_kept) in [(Opcode::GuardTrue, true), (Opcode::IntXor, false)] {
        let mut nominator = advising(|function, _, _, out| {
            out.region(first(function, start));
            out.nominate(first(function, Opcode::IntInvert));
        });
        for listing in Listing::all(&text, &mut nominator) {
            let is_stored = frame_accesses(&listing, &[Opcode::IntInvert, Opcode::GuardTrue]) > 0;
            assert_eq!(is_stored, !is_kept, "{listing}");
        }
    }
}

#[test]
fn a_nominee_gets_its_register_back_after_a_rare_call() {
    let text = "call f = compiled (); function [i0:i32, i1:i32]; goto again(i0)
        block again [i2:i32]; i3 = int_mul_32(i2, i1); branch(i3) next, rare
        block rare cold; call(0, descr=f); goto next
        block next; i4 = int_sub_32(i2, i1); i5 = int_gt_32(i4, 0); branch(i5) again(i4), end
        block end; finish(i4)";
    for listing in Listing::all(text, &mut Loops::default()) {
        let hot = listing.of(&[Opcode::IntMul, Opcode::IntSub]);
        assert!(hot.clone().all(|line| line.reason != Some(Reason::Reload)), "{listing}");
        assert!(
            listing.of(&[Opcode::Goto]).any(|line| line.reason == Some(Reason::Reload)),
            "{listing}"
        );
    }
}

#[test]
fn any_advice_gives_right_code() {
    let text = crowded(
        "itest = int_lt(iw0, ib); branch(itest) left, next(iw7); block left; ix = int_floordiv(iw3, ib); goto next(ix)",
    );
    let (backend, module) = (backend(Features::ALL), parse(&lines(&text)));
    for seed in 0..10 {
        let mut rng = fastrand::Rng::with_seed(seed);
        // Values of other blocks, operations that give none, and some that do not exist.
        let mut nominator = advising(|function, _, _, out| {
            for _ in 0..rng.usize(..200) {
                let value = Value::at(rng.usize(..function.len() + 20));
                match rng.u8(..8) {
                    0 => out.region(value),
                    1 => out.live_on_exit(value),
                    _ => out.nominate(value),
                }
            }
        });
        let function = compile(&backend, &module, &mut nominator);
        function.agree(&[1, 3, 0]);
        function.agree(&[9, 3, 0]);
    }
}

#[test]
fn a_listing_gives_the_reason_for_each_move_of_the_allocator() {
    let text = crowded("goto next(iw1)");
    for listing in Listing::all(&text, &mut Loops::default()) {
        let body = [Opcode::IntAdd, Opcode::FloatAdd, Opcode::Goto, Opcode::Branch];
        let has = |reason| listing.of(&body).any(|line| line.reason == Some(reason));
        assert!([Reason::Spill, Reason::Reload, Reason::Edge].into_iter().all(has), "{listing}");
        let mut moves = listing.of(&[Opcode::Goto]).filter(|line| listing.touches_frame(line));
        assert!(moves.all(|line| line.reason.is_some()), "{listing}");
    }
}
