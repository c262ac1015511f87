//! Reduces an instruction's constraints to a plain set of registers for each operand.

use crate::location::{Reg, RegSet, Registers};
use crate::mir::{Arg, Role, Var};

/// What is asked of one operand, once pairs and two-address results are accounted for.
#[derive(Clone, Copy)]
pub(super) struct Demand {
    pub regs: RegSet,
    /// The result that overwrites this operand.
    pub overwritten_by: Option<Var>,
}

/// What the current instruction has claimed so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Claims {
    /// Registers that hold its operands. No move before it may write them.
    pub locked: RegSet,
    /// Those of them that it reads late. No result may go there either.
    pub pinned: RegSet,
    /// Registers that it writes or destroys. No value survives there.
    pub written: RegSet,
    /// Registers that some operand of it must have.
    pub reserved: RegSet,
}

/// The operands that have a claim to a register. They come before those of an exit.
#[inline]
pub(super) fn real_operands(all: &[Arg]) -> &[Arg] {
    match all.last() {
        Some(last) if last.role == Role::Exit => {
            &all[..all.iter().take_while(|arg| arg.role != Role::Exit).count()]
        }
        _ => all,
    }
}

/// Fills in the demands. If it gives `true`, some are narrow, and [`reserve`] must be called next.
#[inline]
pub(super) fn list(args: &[Arg], registers: &Registers, demands: &mut Vec<Demand>) -> bool {
    demands.clear();
    demands.extend(args.iter().map(|arg| Demand {
        regs: arg.constraint.regs & registers.of(arg.constraint.class),
        overwritten_by: None,
    }));
    tie(args, demands);
    args.iter().any(|arg| arg.constraint.regs != RegSet::ALL || arg.begins_pair)
}

/// Makes each two-address result and its operand agree on their registers.
#[inline]
fn tie(args: &[Arg], demands: &mut [Demand]) {
    for (result, arg) in args.iter().enumerate() {
        if let Some(reused) = arg.reuses.map(usize::from) {
            let regs = demands[reused].regs & demands[result].regs;
            demands[reused] = Demand { regs, overwritten_by: arg.var() };
            demands[result].regs = regs;
        }
    }
}

/// Chooses pairs, and claims the registers of the operands that have no choice. `ease` says how
/// little it would disturb to put the operand at some position in a register.
pub(super) fn reserve(
    args: &[Arg],
    demands: &mut [Demand],
    mut claims: Claims,
    ease: impl Fn(usize, Reg) -> u64,
) -> Claims {
    claim_fixed(args, demands, &mut claims);
    for index in (0..args.len()).filter(|&index| args[index].begins_pair) {
        let taken = claims.reserved | claims.written;
        let first = demands[index].regs.single().unwrap_or_else(|| {
            (demands[index].regs - taken)
                .iter()
                .filter(|first| (demands[index + 1].regs - taken).contains(first.partner()))
                .max_by_key(|&first| ease(index, first) + ease(index + 1, first.partner()))
                .expect("the target has a pair to spare")
        });
        demands[index].regs = RegSet::one(first);
        demands[index + 1].regs = RegSet::one(first.partner());
        tie(args, demands);
        claim_fixed(args, demands, &mut claims);
    }
    claims
}

fn claim_fixed(args: &[Arg], demands: &[Demand], claims: &mut Claims) {
    for (arg, demand) in args.iter().zip(demands) {
        if let Some(reg) = demand.regs.single() {
            claims.reserved.insert(reg);
            if arg.is_written() {
                claims.written.insert(reg);
            }
        }
    }
}
