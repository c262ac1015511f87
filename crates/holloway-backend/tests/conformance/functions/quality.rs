//! Moves and branches that good code does without.

use holloway_backend::Reason;
use holloway_backend::nominate::Loops;
use holloway_ir::Opcode;

use super::{Listing, list};

const CALL: &str = "call(0, descr=f); guard_no_exception() []";

fn listings(text: &str) -> [Listing; 4] {
    Listing::all(&format!("call f = compiled () -> () panics; {text}"), &mut Loops::default())
}

impl Listing {
    fn moves(&self, reason: Reason) -> impl Iterator<Item = u32> {
        self.lines.iter().filter(move |line| line.reason == Some(reason)).map(|line| line.address)
    }

    fn address_of(&self, opcode: Opcode) -> u32 {
        self.of(&[opcode]).next().expect("the operation has code").address
    }
}

#[test]
fn a_loop_that_tests_at_its_top_has_one_branch_and_no_move() {
    let text = "function [in:i32, ik:i32]; goto head(0:i32, 1:i32)
        block head [ii:i32, ih:i32]; it:i32 = int_lt_32(ii, in); branch(it) body, end
        block body; ix:i32 = int_xor_32(ih, ii); iy:i32 = int_mul_32(ix, ik)
        ij:i32 = int_add_32(ii, 1); goto head(ij, iy)
        block end; finish(ih)";
    for listing in listings(text) {
        let last = listing.of(&[Opcode::Branch]).find(|line| line.reason.is_none()).unwrap();
        let inside = listing.address_of(Opcode::IntXor)..=last.address;
        assert!(!inside.is_empty(), "the test comes last\n{listing}");
        for line in listing.lines.iter().filter(|line| inside.contains(&line.address)) {
            assert!(line.reason.is_none(), "{listing}");
            assert_ne!(listing.opcode(line), Some(Opcode::Goto), "{listing}");
        }
    }
}

#[test]
fn a_value_is_stored_once_however_many_calls_it_crosses() {
    let diamond = |n: usize| {
        format!("branch(i0) call{n}, next{n}; block call{n}; {CALL}; goto next{n}; block next{n}; ")
    };
    let text = format!("function [i0:i32]; {}finish(i0)", (0..10).map(diamond).collect::<String>());
    for listing in listings(&text) {
        assert_eq!(listing.moves(Reason::Spill).count(), 1, "{listing}");
    }
}

#[test]
fn a_loop_stores_nothing_for_a_cold_call_or_for_a_call_after_it() {
    let text = format!(
        "function [in:i32]; goto head(0:i32)
        block head [ii:i32]; ij:i32 = int_mul_32(ii, in); branch(ij) latch, rare
        block rare cold; {CALL}; goto latch
        block latch; ik:i32 = int_xor_32(ij, in); guard_true(ik) [ii]; branch(ii) head(ik), end
        block end; {CALL}; finish(ik)"
    );
    for listing in listings(&text) {
        let inside = listing.address_of(Opcode::IntMul)..listing.address_of(Opcode::GuardTrue);

        assert!(!listing.moves(Reason::Spill).any(|at| inside.contains(&at)), "{listing}");
        assert!(!listing.moves(Reason::Reload).any(|at| inside.contains(&at)), "{listing}");
    }
}

#[test]
fn values_that_only_exits_need_are_never_loaded() {
    let step = |n: usize| {
        let wanted = list(0..=n, |it| format!("iv{it}"));
        format!(
            "iv{n}:i32 = int_xor_32(i0, {}); guard_true(i0) [{wanted}]; goto b{n}; block b{n}; ",
            n + 1
        )
    };
    let text =
        |count| format!("function [i0:i32]; {}finish()", (0..count).map(step).collect::<String>());
    for listing in listings(&text(3)) {
        assert_eq!(listing.statistics.spills, 0, "{listing}");
    }
    for listing in listings(&text(40)) {
        assert!(listing.statistics.spills > 0, "{listing}");
        assert_eq!(listing.moves(Reason::Reload).count(), 0, "{listing}");
    }
}

#[test]
fn cases_that_make_the_same_moves_share_them() {
    let cases = list(0..20, |case| format!("{}: end(77:i32)", 1000 * case));
    let text = format!(
        "function [i0:i32]; switch(i0) {cases}, else: end(i0); block end [i1:i32]; finish(i1)"
    );
    for listing in listings(&text) {
        assert!((1..=2).contains(&listing.moves(Reason::Edge).count()), "{listing}");
    }
}
