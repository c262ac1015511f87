//! Lifetimes and next uses, found in one backward pass.

use crate::location::{Loc, Reg};
use crate::mir::{Flow, Function, Role, Var};

/// The next use of a value that has no real one.
pub(super) const NEVER: u32 = u32::MAX;

/// The moment when an instruction reads its early operands.
pub(super) fn early(inst: u32) -> u32 {
    2 * inst
}

/// The moment when it reads its late ones.
pub(super) fn late(inst: u32) -> u32 {
    2 * inst + 1
}

/// One variable's life.
#[derive(Clone, Copy, Debug)]
pub(super) struct Life {
    /// The moment of its last use of any kind, or 0 if there is none.
    pub end: u32,
    /// The instruction that next has a real use for it.
    pub next_use: u32,
    /// Whether it lives across calls, all of which would keep it in the right register.
    pub crosses_call: bool,
    /// Whether it lives across a call that it can survive only in the frame.
    pub must_spill: bool,
    /// Where the closing jump wants it, or wants what is computed in its place.
    pub goal: Option<Loc>,
    /// Where its next call, or else its last use, wants it.
    pub prefers: Option<Reg>,
    /// The variable that dies to give this one its register.
    pub successor_of: Option<Var>,
}

pub(super) struct Liveness {
    pub lives: Vec<Life>,
    /// For each operand, its variable's next real use after it.
    pub next_use_after: Vec<u32>,
    /// The most values of each class that are live at once after the label.
    pub loop_pressure: [u32; 2],
    /// The calls that no register survives, and those that no reference survives in one. Last first.
    pub spilling_calls: [Vec<u32>; 2],
}

impl Liveness {
    pub(super) fn of(function: &Function) -> Liveness {
        let unused = Life {
            end: 0,
            next_use: NEVER,
            crosses_call: false,
            must_spill: false,
            goal: None,
            prefers: None,
            successor_of: None,
        };
        let mut lives = vec![unused; function.variables.len()];
        let mut next_use_after = vec![NEVER; function.args.len()];
        let (mut live, mut pressure, mut loop_pressure) = ([0_u32; 2], [0; 2], [0; 2]);
        let mut next_call = NEVER;
        let mut spilling_calls: [Vec<u32>; 2] = Default::default();

        for (position, inst) in (0..function.insts.len() as u32).zip(&function.insts).rev() {
            if inst.flow == Flow::Label {
                loop_pressure = pressure;
            }
            let args = function.args_of(inst);
            for (arg, next_use) in args.iter().zip(&mut next_use_after[inst.args()]).rev() {
                let Some(var) = arg.var() else { continue };
                let class = arg.constraint.class as usize;
                let (life, variable) = (&mut lives[var.index()], function.variables[var.index()]);
                *next_use = life.next_use;
                if arg.is_written() {
                    live[class] -= u32::from(life.end != 0);
                    let spills = &spilling_calls[usize::from(variable.is_reference)];
                    life.must_spill = spills.last().is_some_and(|&call| life.end > early(call));
                    life.crosses_call = life.end > next_call && !life.must_spill;
                    let reused = arg.reuses.and_then(|reused| args[usize::from(reused)].var());
                    lives[var.index()].successor_of =
                        reused.filter(|reused| lives[reused.index()].end <= early(position));
                    continue;
                }
                if life.end == 0 {
                    live[class] += u32::from(variable.constant.is_none());
                    life.prefers = arg.prefers.or(arg.constraint.regs.single());
                } else if inst.safepoint.keeps_no_register() {
                    life.prefers = arg.prefers.or(life.prefers);
                }
                let moment = if arg.role == Role::Read { early(position) } else { late(position) };
                life.end = life.end.max(moment);
                if arg.role != Role::Exit {
                    life.next_use = position;
                }
            }
            pressure = [pressure[0].max(live[0]), pressure[1].max(live[1])];
            if !inst.clobbers.is_empty() {
                next_call = early(position);
            }
            if inst.safepoint.keeps_no_reference() {
                spilling_calls[0].extend(inst.safepoint.keeps_no_register().then_some(position));
                spilling_calls[1].push(position);
            }
        }
        Liveness { lives, next_use_after, loop_pressure, spilling_calls }
    }
}
