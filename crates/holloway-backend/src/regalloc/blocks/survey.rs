//! What the backward pass must know of the code that it has yet to reach.

use holloway_ir::{Scratch, scratch};

use super::NONE;
use super::state::Status;
use crate::graph::Graph;
use crate::location::{Loc, RegSet};
use crate::mir::{Function, Inst, Role};
use crate::regalloc::demands::real_operands;

/// The latest calls that every path to some point makes. Position 0, the entry, stands for none.
#[derive(Clone, Copy, Default)]
pub(super) struct Calls {
    pub any: u32,
    /// That which no value survives in a register, and that which no reference does.
    pub spilling: [u32; 2],
}

impl Calls {
    fn note(&mut self, position: u32, inst: &Inst) {
        if !inst.clobbers.is_empty() {
            self.any = position;
        }
        if inst.safepoint.keeps_no_register() {
            self.spilling[0] = position;
        }
        if inst.safepoint.keeps_no_reference() {
            self.spilling[1] = position;
        }
    }
}

/// What a loop's own hot blocks need, without those of the loops within.
#[derive(Clone, Copy, Default)]
pub(super) struct Needs {
    /// The most values of each class that are made there and have a real use to come, at any one time.
    pub pressure: [u32; 2],
    /// The registers that some operand must have.
    pub fixed: RegSet,
    pub has_call: bool,
    /// Whether an operand is a constant that is given a variable.
    pub has_constant: bool,
}

pub(super) struct Survey {
    /// For each real operand, the instruction before that mentions its variable.
    pub previous: Scratch<u32>,
    /// For each instruction, the calls before it.
    pub calls: Scratch<Calls>,
    /// For each loop.
    pub needs: Scratch<Needs>,
}

impl Survey {
    /// Also gives the status of each variable at the end of the function.
    pub(super) fn of(
        function: &Function,
        graph: &Graph,
        arrivals: &[Loc],
    ) -> (Survey, Scratch<Status>) {
        let mut vars = scratch!(Status).with(function.variables.iter().map(Status::new));
        let mut previous = scratch!(u32).filled(0, function.args.len());
        let mut calls = scratch!(Calls).with_room(function.insts.len());
        for (index, block) in (0..).zip(&function.blocks) {
            let above = graph.idom(index).map(|idom| function.blocks[idom as usize].insts.end - 1);
            let mut latest = above.map_or(Calls::default(), |branch| calls[branch as usize]);
            for position in block.insts.clone() {
                let inst = &function.insts[position as usize];
                calls.push(latest);
                latest.note(position, inst);
                for (arg, previous) in function.args_of(inst).iter().zip(&mut previous[inst.args()])
                {
                    let Some(var) = arg.var() else { continue };
                    let status = &mut vars[var.index()];
                    if arg.is_written() {
                        (status.made_at, status.made_in) = (position, index);
                        status.birthplace = arg.constraint.regs.single();
                    } else {
                        status.is_used = true;
                    }
                    status.class = arg.constraint.class;
                    if arg.role != Role::Exit {
                        *previous = std::mem::replace(&mut status.mentioned_at, position);
                    }
                }
            }
        }
        for arg in function.edges.iter().flat_map(|edge| function.args_along(edge)) {
            if let Some(var) = arg.var() {
                let status = &mut vars[var.index()];
                (status.is_used, status.class) = (true, arg.constraint.class);
            }
        }
        for (input, arrival) in function.args_of(&function.insts[0]).iter().zip(arrivals) {
            vars[input.var().expect("an input is a variable").index()].birthplace = arrival.reg();
        }
        let needs = needs_of_loops(function, graph, &vars);
        (Survey { previous, calls, needs }, vars)
    }
}

/// Takes a value to be live from where it is made to its last real use in a hot block of a loop.
fn needs_of_loops(function: &Function, graph: &Graph, vars: &[Status]) -> Scratch<Needs> {
    let mut needs = scratch!(Needs).filled(Needs::default(), graph.cfg.loops().len());
    if needs.is_empty() {
        return needs;
    }
    let mut counts = scratch!([u32; 2]).filled([0; 2], needs.len());
    let mut is_live = scratch!(bool).filled(false, vars.len());
    for (index, block) in (0..function.blocks.len() as u32).zip(&function.blocks).rev() {
        let Some(id) = graph.loop_of(index).filter(|_| !graph.is_cold(index)) else { continue };
        let (needs, live) = (&mut needs[id.index()], &mut counts[id.index()]);
        let is_own = |status: &Status| {
            status.made_in == index
                || (status.made_in != NONE
                    && graph.loop_of(status.made_in) == Some(id)
                    && !graph.is_cold(status.made_in))
        };
        let insts = &function.insts[block.insts.start as usize..block.insts.end as usize];
        let mut edges = function.edges[block.edges.start as usize..block.edges.end as usize].iter();
        needs.has_call |= insts.iter().any(|inst| !inst.clobbers.is_empty());
        let mut insts = insts.iter();
        // What the edges pass is read last.
        while let Some(args) = (edges.next().map(|edge| function.args_along(edge)))
            .or_else(|| insts.next_back().map(|inst| real_operands(function.args_of(inst))))
        {
            let mut temporaries = [0; 2];
            for arg in args {
                let (Some(var), class) = (arg.var(), arg.constraint.class as usize) else {
                    continue;
                };
                if arg.constraint.regs.single().is_some() {
                    needs.fixed |= arg.constraint.regs;
                }
                let is_live = &mut is_live[var.index()];
                match (arg.is_written(), *is_live) {
                    (true, true) => live[class] -= 1,
                    (true, false) => temporaries[class] += u32::from(arg.role == Role::Temp),
                    (false, false) if is_own(&vars[var.index()]) => {
                        *is_live = true;
                        live[class] += 1;
                    }
                    (false, false) => needs.has_constant |= vars[var.index()].is_constant(),
                    (false, true) => {}
                }
            }
            needs.pressure = [0, 1].map(|it| needs.pressure[it].max(live[it] + temporaries[it]));
        }
    }
    needs
}
