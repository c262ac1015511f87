//! Finds the registers to clear at sends and at loop headers.
//!
//! The JIT cannot tell that a slot will never be read. A stale value there would keep a block alive
//! that it could have removed, and a stale tag would make it compile a loop twice.

use std::array::from_fn;

use crate::bytecode::{Code, Op, Operand, REGISTERS, Register};

#[derive(Clone, Copy, Default, PartialEq)]
struct Set([u64; REGISTERS / 64]);

impl Set {
    fn of(registers: impl IntoIterator<Item = Register>) -> Set {
        let mut set = Set::default();
        for register in registers {
            set.0[usize::from(register / 64)] |= 1 << (register % 64);
        }
        set
    }

    fn reading(operands: &[Operand]) -> Set {
        Set::of(operands.iter().filter_map(|operand| operand.as_register()))
    }

    fn first(count: usize) -> Set {
        Set::of((0..=Register::MAX).take(count))
    }

    fn with(self, other: Set) -> Set {
        Set(from_fn(|i| self.0[i] | other.0[i]))
    }

    fn without(self, other: Set) -> Set {
        Set(from_fn(|i| self.0[i] & !other.0[i]))
    }

    fn to_vec(self, limit: usize) -> Vec<Register> {
        let has =
            |register: &Register| self.0[usize::from(register / 64)] >> (register % 64) & 1 == 1;
        (0..=Register::MAX).take(limit).filter(has).collect()
    }
}

/// A way out of an instruction: where it leads, and the register that is written on the way.
type Edge = (usize, Option<Register>);

/// What an instruction reads, and its ways out.
fn effects(code: &Code, pc: usize) -> (Set, [Option<Edge>; 3]) {
    let next = |to| Some((pc + 1, to));
    let straight = |reads, to| (reads, [next(to), None, None]);
    // If it falls back, an inlined send may run none of its blocks.
    let inlined = |index: u16, otherwise: Option<Edge>| {
        let send = &code.inlined[usize::from(index)];
        let reads = Set::reading(&send.point.operands).with(Set::of(send.receiver));
        (reads, [next(None), otherwise, Some((send.end.into(), send.to))])
    };
    match code.ops[pc] {
        Op::Move { to, from } | Op::NewCell { to, from } => {
            straight(Set::reading(&[from]), Some(to))
        }
        Op::GetCell { to, cell: from }
        | Op::GetField { to, object: from, .. }
        | Op::Global { to, receiver: from, .. } => straight(Set::of([from]), Some(to)),
        Op::SetCell { cell: place, from } | Op::SetField { object: place, from, .. } => {
            straight(Set::reading(&[Operand::register(place), from]), None)
        }
        Op::NewBlock { to, block } => {
            let captures = &code.blocks[usize::from(block)].code.captures;
            straight(Set::of(captures.iter().copied()), Some(to))
        }
        Op::Send { to, site } => {
            straight(Set::reading(&code.sites[usize::from(site)].operands), Some(to))
        }
        // The send that follows reads the same operands.
        Op::Unary { to, .. } | Op::Binary { to, .. } | Op::AtPut { to, .. } => {
            (Set::default(), [next(None), Some((pc + 2, Some(to))), None])
        }
        Op::If { otherwise, inlined: index, .. } | Op::IfNil { otherwise, inlined: index, .. } => {
            inlined(index, Some((otherwise.into(), None)))
        }
        Op::ExpectInteger { inlined: index, .. } => inlined(index, None),
        Op::While { condition, exit, .. } => {
            (Set::reading(&[condition]), [next(None), Some((exit.into(), None)), None])
        }
        Op::Jump { target } => (Set::default(), [Some((target.into(), None)), None, None]),
        Op::Repeat { back_edge } => {
            let header = code.back_edges[usize::from(back_edge)].header;
            (Set::default(), [Some((header.into(), None)), None, None])
        }
        Op::Return { from } => (Set::reading(&[from]), [None; 3]),
        Op::ReturnFromHome { from, home, receiver } => {
            (Set::reading(&[from]).with(Set::of([0, home, receiver])), [None; 3])
        }
    }
}

/// The registers that are live before each instruction.
fn live_registers(code: &Code) -> Vec<Set> {
    let mut live = vec![Set::default(); code.ops.len()];
    loop {
        let mut has_grown = false;
        for pc in (0..live.len()).rev() {
            let (reads, edges) = effects(code, pc);
            let later =
                edges.into_iter().flatten().map(|(next, to)| live[next].without(Set::of(to)));
            let needed = later.fold(reads, Set::with);
            has_grown |= needed != live[pc];
            live[pc] = needed;
        }
        if !has_grown {
            return live;
        }
    }
}

/// Fills in the `dead` lists of the code's sites and back edges.
pub fn find_dead_registers(code: &mut Code, inputs: usize) {
    let (live, size) = (live_registers(code), code.frame_size);
    for edge in &mut code.back_edges {
        edge.dead = Set::first(size).without(live[usize::from(edge.header)]).to_vec(size);
    }
    // A send need not clear what an earlier one has. One sweep forward finds what may be filled,
    // since only live registers come along a back edge.
    let mut filled = live.clone();
    filled[0] = filled[0].with(Set::first(inputs));
    for pc in 0..filled.len() {
        let mut left = filled[pc];
        if let Op::Send { to, site } = code.ops[pc] {
            let dead = left.without(live[pc + 1].without(Set::of([to])));
            code.sites[usize::from(site)].dead = dead.to_vec(size);
            left = left.without(dead);
        }
        for (next, to) in effects(code, pc).1.into_iter().flatten() {
            filled[next] = filled[next].with(left).with(Set::of(to));
        }
    }
}
