//! Allocations of functions that are written out by hand, right and wrong.

use holloway_ir::Value;

use super::{Check, check};
use crate::location::{Class, Loc, Reg, RegSet, Slot};
use crate::mir::{Arg, Block, Constraint, Edge, Flow, Function, Role, Safepoint, Var};
use crate::moves::Move;
use crate::regalloc::tests::TOY;
use crate::regalloc::{Allocation, Boundary, Step};
use crate::safepoint::ReferenceMap;

const R0: Loc = Loc::Reg(Reg(0));
const R1: Loc = Loc::Reg(Reg(1));
const R2: Loc = Loc::Reg(Reg(2));
const SLOT: Loc = Loc::Slot(Slot(0));

/// Two numbers, which arrive in `R0` and `R1`; another; and two references.
const A: Var = Var(0);
const B: Var = Var(1);
const C: Var = Var(2);
const P: Var = Var(3);
const Q: Var = Var(4);

type Placed = (Var, Loc);
/// A block, the operands that are passed to it, and moves as `(to, from)`.
type Way<'a> = (u32, &'a [Placed], &'a [(Loc, Loc)]);

#[derive(Default)]
struct Script {
    function: Function,
    allocation: Allocation,
    /// The moves of each edge.
    transitions: Vec<Vec<(Loc, Loc)>>,
}

fn script() -> Script {
    let mut script = Script::default();
    (0..5).for_each(|_| _ = script.function.new_var(None));
    for var in [P, Q] {
        script.function.variables[var.index()].is_reference = true;
    }
    script.allocation.slots = 1;
    script.block(&[(A, R0), (B, R1)])
}

impl Script {
    fn operands(&mut self, role: Role, operands: &[Placed]) {
        for &(var, loc) in operands {
            self.function.args.push(Arg::new(role, var, Constraint::anywhere(Class::Int)));
            self.allocation.locs.push(loc);
        }
    }

    fn moves(&mut self, moves: &[(Loc, Loc)]) {
        let steps = moves.iter().map(|&(to, from)| Move { to, from, class: Class::Int });
        self.allocation.moves.extend(steps);
    }

    fn inst(mut self, flow: Flow, role: Role, operands: &[Placed]) -> Script {
        let (first, position) = (self.function.args.len(), self.function.insts.len());
        self.operands(role, operands);
        self.function.close_inst(flow, Value::at(position), RegSet::EMPTY, first);
        let start = self.allocation.steps.last().map_or(0, |previous| previous.moves.end);
        let moves = start..self.allocation.moves.len() as u32;
        self.allocation.steps.push(Step { moves, live_after: RegSet::ALL });
        self.function.blocks.last_mut().unwrap().insts.end += 1;
        self
    }

    fn block(mut self, params: &[Placed]) -> Script {
        let (inst, edge) = (self.function.insts.len() as u32, self.function.edges.len() as u32);
        self.function.blocks.push(Block { insts: inst..inst, edges: edge..edge });
        self.inst(Flow::Entry, Role::Write, params)
    }

    fn read(self, var: Var, loc: Loc) -> Script {
        self.inst(Flow::Plain, Role::Read, &[(var, loc)])
    }

    fn write(self, var: Var, loc: Loc) -> Script {
        self.inst(Flow::Plain, Role::Write, &[(var, loc)])
    }

    /// A call that collects, and is told of the slot or not.
    fn collect(mut self, maps_slot: bool) -> Script {
        let slots = maps_slot.then_some(Slot(0)).into_iter().collect();
        let map = ReferenceMap { registers: RegSet::EMPTY, slots };
        self.allocation.maps.push((self.function.insts.len() as u32, map));
        self = self.inst(Flow::Plain, Role::Read, &[]);
        self.function.insts.last_mut().unwrap().safepoint = Safepoint::Native;
        self
    }

    fn branch(mut self, ways: &[Way]) -> Script {
        for &(to, passed, moves) in ways {
            let first = self.function.args.len() as u32;
            self.operands(Role::Read, passed);
            self.function.edges.push(Edge { to, args: first..self.function.args.len() as u32 });
            self.function.blocks.last_mut().unwrap().edges.end += 1;
            self.transitions.push(moves.to_vec());
        }
        self.inst(Flow::Branch, Role::Read, &[])
    }

    /// Branches to two blocks, which both go on to a third.
    fn diamond(self, left: impl Fn(Script) -> Script, right: impl Fn(Script) -> Script) -> Script {
        let left = left(self.branch(&[(1, &[], &[]), (2, &[], &[])]).block(&[]));
        right(left.branch(&[(3, &[], &[])]).block(&[])).branch(&[(3, &[], &[])]).block(&[])
    }

    fn finish(mut self, results: &[Placed]) -> Check {
        self = self.inst(Flow::Jump, Role::Read, results);
        for moves in std::mem::take(&mut self.transitions) {
            let start = self.allocation.moves.len() as u32;
            self.moves(&moves);
            self.allocation.edges.push(start..self.allocation.moves.len() as u32);
        }
        let boundary = Boundary { entry: &[R0, R1], stored: &[], destination: None };
        check(&self.function, &TOY, boundary, &self.allocation)
    }
}

#[track_caller]
fn refused(outcome: Check, expected: &str) {
    let fault = outcome.expect_err("the allocation is wrong");
    assert!(fault.contains(expected), "{fault}");
}

#[test]
fn a_value_must_be_in_its_place_by_every_path() {
    let joined = |left, right| {
        script().diamond(|it| it.write(C, left), |it| it.write(P, right)).read(B, R1).finish(&[])
    };
    assert_eq!(joined(R0, R2), Ok(()));
    refused(joined(R1, R2), "should hold Var(Var(1)), but holds None");
    refused(joined(R2, R1), "should hold Var(Var(1)), but holds None");
}

#[test]
fn an_exit_cannot_read_what_only_one_edge_has_stored() {
    let (stores, exit) = ([(SLOT, R1)], [(B, SLOT)]);
    let joined = |second| {
        let joined = script().branch(&[(1, &[], &stores), (1, &[], second)]).block(&[]);
        joined.inst(Flow::Exit, Role::Exit, &exit).finish(&[])
    };
    assert_eq!(joined(&stores), Ok(()));
    refused(joined(&[]), "Slot(Slot(0)) should hold");
}

#[test]
fn the_moves_of_an_edge_bring_each_operand_to_its_parameter() {
    let swapped = |moves| {
        let passed = [(B, R0), (A, R1)];
        script().branch(&[(1, &passed, moves)]).block(&[(C, R0), (P, R1)]).finish(&[(C, R0)])
    };
    assert_eq!(swapped(&[(R2, R0), (R0, R1), (R1, R2)]), Ok(()));
    refused(swapped(&[(R0, R1), (R1, R0)]), "on edge 0 of operation 1: Reg(Reg(1)) should hold");
    refused(swapped(&[]), "on edge 0");
}

#[test]
fn a_dead_parameter_needs_no_move_and_cannot_be_read() {
    let entered = || script().branch(&[(1, &[(A, R0)], &[])]).block(&[(C, Loc::Const(0))]);
    assert_eq!(entered().finish(&[]), Ok(()));
    refused(entered().read(C, Loc::Const(0)).finish(&[]), "should hold Var(Var(2))");
}

#[test]
fn what_a_loop_destroys_is_missed_on_its_next_trip() {
    // The loop is two blocks, and the entry may lead to the second as well.
    let looped = |loc, entries: &[Way]| {
        let first = script().branch(entries).block(&[]).read(B, R1).branch(&[(2, &[], &[])]);
        let second = first.block(&[]).write(C, loc).branch(&[(1, &[], &[]), (3, &[], &[])]);
        second.block(&[]).finish(&[])
    };
    let both: [Way; 2] = [(1, &[], &[]), (2, &[], &[])];
    for entries in [&both[..1], &both] {
        assert_eq!(looped(R2, entries), Ok(()));
        refused(looped(R1, entries), "at operation 3");
    }
}

#[test]
fn a_copy_of_a_parameter_is_stale_on_the_next_trip() {
    let looped = |read_from| {
        let head = script().branch(&[(1, &[(A, R0)], &[(SLOT, R0)])]).block(&[(C, R0)]);
        let back: Way = (1, &[(B, R0)], &[(SLOT, R0), (R0, R1)]);
        head.read(C, read_from).branch(&[back, (2, &[], &[])]).block(&[]).finish(&[])
    };
    assert_eq!(looped(R0), Ok(()));
    refused(looped(SLOT), "Slot(Slot(0)) should hold");
}

#[test]
fn a_map_has_only_places_that_hold_a_reference_by_every_path() {
    let joined = |other| {
        script()
            .diamond(|it| it.write(P, SLOT), |it| it.write(other, SLOT))
            .collect(true)
            .finish(&[])
    };
    assert_eq!(joined(Q), Ok(()));
    refused(joined(C), "holds no reference");
}

#[test]
fn a_reference_that_one_path_leaves_out_of_its_map_is_lost() {
    let joined = |maps_slot| {
        let made = script().write(P, SLOT);
        made.diamond(|it| it.collect(true), |it| it.collect(maps_slot)).read(P, SLOT).finish(&[])
    };
    assert_eq!(joined(true), Ok(()));
    refused(joined(false), "should hold Var(Var(3)), but holds None");
}

#[test]
fn results_are_where_the_caller_takes_them() {
    assert_eq!(script().finish(&[(A, R0), (B, R1)]), Ok(()));
    refused(script().finish(&[(B, R1)]), "not where the caller takes them");
}
