//! Each operation whose operands alone decide it: at each of its types, on edge values, with
//! operands in registers, slots and constants, and with and without the processor's extensions.

use holloway_backend::{Backend, Features};
use holloway_ir::{
    Class, Const, Descrs, Detail, Kind, Meaning, Opcode, Param, Returns, Trace, Type,
};

use crate::{Builder, Compiled, Place, backend, edges, product, words};

/// What is done with the operation's result.
#[derive(Clone, Copy, PartialEq)]
enum Then {
    /// It is returned alone, so the operands die.
    Return,
    /// It is returned with every input.
    Keep,
    Guard(Opcode),
    /// It is returned alone, unless it has overflowed. Then every input is.
    Undo,
}

#[derive(Clone)]
struct Signature {
    opcode: Opcode,
    params: Vec<Type>,
    result: Option<Type>,
}

fn signatures(opcode: Opcode) -> Vec<Signature> {
    let info = opcode.info();
    let admitted = |param: &Param| Type::ALL.into_iter().filter(|&ty| param.admits(ty)).collect();
    let mut signatures = Vec::new();
    for params in product(info.params.iter().map(admitted)) {
        let mut shared = info.params.iter().zip(&params).filter(|(param, _)| param.is_shared());
        let operand_type = shared.next().map(|(_, &ty)| ty);
        if shared.any(|(_, &ty)| Some(ty) != operand_type) {
            continue;
        }
        let results = Type::ALL.into_iter().filter(|&ty| match info.returns {
            Returns::Same => Some(ty) == operand_type,
            Returns::Either(kind) => ty.kind() == kind,
            Returns::Recast(kind) => ty.kind() == kind && ty.bits() == params[0].bits(),
            Returns::Is(exact) => ty == exact,
            Returns::Nothing | Returns::Free => false,
        });
        let results = results.map(Some).chain((info.returns == Returns::Nothing).then_some(None));
        signatures.extend(results.map(|result| Signature {
            opcode,
            params: params.clone(),
            result,
        }));
    }
    signatures
}

impl Signature {
    fn endings(&self) -> Vec<Then> {
        let guards: &[Opcode] = match self.opcode.class() {
            Class::Checked => &[Opcode::GuardNoOverflow, Opcode::GuardOverflow],
            _ if self.opcode.is_comparison() => &[Opcode::GuardTrue, Opcode::GuardFalse],
            Class::Pure if self.result.is_some_and(|ty| ty.kind() == Kind::Int) => {
                &[Opcode::GuardTrue]
            }
            _ => &[],
        };
        let undo = (self.opcode.class() == Class::Checked).then_some(Then::Undo);
        let guards = guards.iter().map(|&guard| Then::Guard(guard));
        guards.chain([Then::Return, Then::Keep]).chain(undo).collect()
    }

    fn candidates(&self, position: usize) -> Vec<Const> {
        let ty = self.params[position];
        match (self.opcode, position) {
            (Opcode::IntSignext, 1) => {
                (1..=ty.bits() / 8).map(|n| Const::int(ty, n.into())).collect()
            }
            (Opcode::Select, 0) => [0, 1, 1 << 32].map(|bits| Const::new(ty, bits)).into(),
            (Opcode::Select, _) => edges(ty).into_iter().skip(position).step_by(9).collect(),
            _ => edges(ty),
        }
    }

    fn build(&self, builder: &mut Builder, values: &[Const], then: Then) -> Trace {
        let (args, mut kept) = (builder.operands(values), builder.bystanders());
        if then == Then::Return {
            kept.clear();
        }
        if self.result.is_none() {
            builder.guard(self.opcode, &args, &kept);
            return builder.finish(&kept);
        }
        let result = builder.trace.push(self.opcode, self.result, &args, Detail::None).into();
        if let Then::Guard(guard) = then {
            let tested = [result];
            kept.push(result);
            builder.guard(guard, &tested[..guard.info().params.len()], &kept);
            kept.pop();
        } else {
            if then == Then::Undo {
                builder.guard(Opcode::GuardNoOverflow, &[], &std::mem::take(&mut kept));
            }
            kept.push(result);
        }
        builder.finish(&kept)
    }

    /// Tries one choice of places, and gives the count of runs.
    fn check(&self, backends: &[Backend], places: &[Place], rng: &mut fastrand::Rng) -> usize {
        let operands: Vec<_> = self.params.iter().copied().zip(places.iter().copied()).collect();
        let is_constant = |position: usize| places[position] == Place::Constant;
        let candidates: Vec<_> = (0..places.len()).map(|at| self.candidates(at)).collect();
        let constants = (0..places.len()).filter(|&at| is_constant(at)).count();
        let exhaustive = places.iter().all(|&place| place == Place::Register);

        // Values in registers are tried in every way. Each constant gets one of the ways, at random.
        let mut cases: Vec<_> =
            backends.iter().flat_map(|b| self.endings().into_iter().map(move |e| (b, e))).collect();
        let mut fixed = product((0..places.len()).map(|at| match is_constant(at) {
            true => candidates[at].clone(),
            false => vec![candidates[at][0]],
        }));
        rng.shuffle(&mut fixed);
        rng.shuffle(&mut cases);
        let rounds = if constants == 0 {
            cases.len()
        } else {
            fixed.len().min(if constants == 1 { 30 } else { 6 })
        };

        let mut runs = 0;
        for (fixed, &(backend, then)) in fixed.iter().cycle().zip(cases.iter().cycle()).take(rounds)
        {
            let mut builder = Builder::new(&operands);
            let compiled =
                Compiled::new(backend, self.build(&mut builder, fixed, then), Descrs::default());
            let mut rows = product((0..places.len()).map(|at| match is_constant(at) {
                true => vec![fixed[at]],
                false => candidates[at].clone(),
            }));
            if !exhaustive {
                rng.shuffle(&mut rows);
                rows.truncate(if places.contains(&Place::Slot) { 6 } else { 30 });
            }
            rows.iter().for_each(|row| _ = compiled.agree(&builder.args(row)));
            runs += rows.len();
        }
        runs
    }
}

fn check_all(chosen: impl Fn(Opcode) -> bool) {
    let mut rng = fastrand::Rng::with_seed(1);
    let stateless = |opcode: &&Opcode| !matches!(opcode.info().meaning, Meaning::Stateful);
    for &opcode in Opcode::ALL.iter().filter(stateless).filter(|&&opcode| chosen(opcode)) {
        let backends = [Features::NONE, Features::ALL].map(backend);
        let mut runs = 0;
        for signature in signatures(opcode) {
            let places = (0..signature.params.len()).map(|position| match (opcode, position) {
                (Opcode::IntSignext, 1) => vec![Place::Constant],
                _ => vec![Place::Register, Place::Slot, Place::Constant],
            });
            runs += product(places)
                .iter()
                .map(|places| signature.check(&backends, places, &mut rng))
                .sum::<usize>();
        }
        assert!(runs > 0, "{} was never run", opcode.name());
    }
}

#[test]
fn arithmetic_and_conversions() {
    check_all(|opcode| opcode.class() == Class::Pure && !opcode.is_comparison());
}

#[test]
fn comparisons_checked_operations_and_guards() {
    check_all(|opcode| opcode.class() != Class::Pure || opcode.is_comparison());
}

#[test]
fn the_upper_half_of_a_narrow_value_does_not_matter() {
    let backend = backend(Features::ALL);
    let narrow = |signature: &Signature| signature.params.iter().all(|&ty| ty == Type::I32);
    let pure = Opcode::ALL.iter().filter(|opcode| {
        opcode.class() == Class::Pure
            && !matches!(opcode, Opcode::IntSignext | Opcode::ThreadLocalGet)
    });
    for Signature { opcode, params, result } in pure.flat_map(|&op| signatures(op)).filter(narrow) {
        let mut trace = Trace::default();
        let wide: Vec<_> = params.iter().map(|_| trace.input(Type::I64)).collect();
        let truncate = |&input| {
            trace.push(Opcode::IntTruncate, Some(Type::I32), &[input], Detail::None).into()
        };
        let args: Vec<_> =
            wide.iter().map(|&v| v.into()).collect::<Vec<_>>().iter().map(truncate).collect();
        let value = trace.push(opcode, result, &args, Detail::None);
        trace.push(Opcode::Finish, None, &[value.into()], Detail::None);
        let compiled = Compiled::new(&backend, trace, Descrs::default());
        let dirty = [0xdead_0000_0000, 0x1_0000_0003, 0x7_ffff_ffff, 0x8000_0000];
        product(params.iter().map(|_| dirty.to_vec()))
            .iter()
            .for_each(|args| _ = compiled.agree(args));
    }
}

#[test]
fn markers_and_deferred_operations_make_no_code() {
    let backend = backend(Features::ALL);
    let plain = Compiled::from_text(&backend, "[i0]\nguard_true(i0) [i0]\nfinish(i0)");
    let marked = "[i0]\njit_debug(i0)\ndebug_merge_point(1)\nenter_portal_frame(1)\nassume_true(1)
        assume_false(0)\ni2 = int_mul(i0, i0)\ndeferred i1 = int_add(i0, 5)\nguard_true(i0) [i1, i0]
        keepalive(i0)\nleave_portal_frame(1)\nfinish(i0)";
    let marked = Compiled::from_text(&backend, marked);
    assert_eq!(backend.code_size(marked.code), backend.code_size(plain.code));
    assert_eq!(words(&marked.agree(&[0])), [5, 0]);
}
