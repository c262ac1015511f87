//! Whatever a nominator says, the code is right.

use std::panic::{AssertUnwindSafe, catch_unwind};

use holloway::function::Type::{F64, I64};
use holloway::function::nominate::{
    BlockId, Graph, Loops, NoNominees, Nominations, Nominator, OpId,
};
use holloway::function::{Function, FunctionId, Module};

use crate::{call, triangle, try_define};

const WIDTH: usize = 20;

/// A loop over more values than there are registers, with a call on every other turn.
fn define(module: &Module, nominator: &mut dyn Nominator) -> FunctionId {
    let callee = try_define::<i64, i64>(module, triangle).unwrap();
    let id = module.declare("churn", &[I64], &[I64]).unwrap();
    let mut f = module.build(id).unwrap();
    let n = f.params(f.entry())[0];
    let (header, calling, join, done) =
        (f.block(&[I64; 1 + WIDTH]), f.block(&[]), f.block(&[I64]), f.block(&[]));
    let half = f.convert(n, F64);
    f.goto(header, &[n; 1 + WIDTH]);

    f.switch_to(header);
    let (left, state) = (f.params(header)[0], f.params(header)[1..].to_vec());
    let is_odd = f.and(left, 1);
    f.branch(is_odd, (calling, &[]), (join, &[n]));
    f.switch_to(calling);
    let sum = f.call(callee, &[left])[0];
    f.goto(join, &[sum]);

    f.switch_to(join);
    let (mut next, mut carry) = (vec![f.sub(left, 1)], f.params(join)[0]);
    for &value in state.iter().rev() {
        carry = f.add(carry, value);
        next.push(carry);
    }
    f.branch(left, (header, &next), (done, &[]));
    f.switch_to(done);
    let half = f.mul(half, 0.5);
    let half = f.convert(half, I64);
    let result = f.xor(carry, half);
    f.ret(&[result]);
    f.compile_with(nominator).unwrap();
    id
}

fn check(nominator: &mut dyn Nominator) {
    let (n, mut carry) = (9_i64, 0);
    let mut state = [n; WIDTH];
    for left in (0..=n).rev() {
        carry = if left % 2 == 1 { left * (left + 1) / 2 } else { n };
        state.reverse();
        for value in &mut state {
            carry = carry.wrapping_add(*value);
            *value = carry;
        }
    }
    let module = Module::new().unwrap();
    assert_eq!(
        call(&module.function::<i64, i64>(define(&module, nominator)).unwrap(), n),
        carry ^ (n / 2)
    );
}

/// Names anything, in any role: what has no value, is dead or is yet to come, and what other graphs had.
struct Wild {
    random: fastrand::Rng,
    seen: Vec<OpId>,
}

impl Nominator for Wild {
    fn begin(&mut self, graph: &Graph) {
        self.seen.extend(graph.blocks().flat_map(|block| graph.ops(block)));
    }

    fn nominate(&mut self, _: &Graph, _: BlockId, out: &mut Nominations) {
        for _ in 0..self.random.usize(..100) {
            let op = self.seen[self.random.usize(..self.seen.len())];
            match self.random.u8(..4) {
                0 => out.region(op),
                1 => out.live_on_exit(op),
                _ => out.nominate(op),
            }
        }
    }
}

#[test]
fn the_shipped_nominators_give_right_code_and_differ() {
    check(&mut Loops::default());
    check(&mut NoNominees);
    let module = Module::new().unwrap();
    let id = define(&module, &mut Loops::default());
    assert_ne!(
        module.listing(id, &mut Loops::default()).unwrap(),
        module.listing(id, &mut NoNominees).unwrap()
    );
}

#[test]
fn wild_advice_gives_right_code() {
    let mut wild = Wild { random: fastrand::Rng::with_seed(1), seen: Vec::new() };
    for _ in 0..50 {
        check(&mut wild);
        // Most of what it has seen lies outside so small a function.
        let module = Module::new().unwrap();
        let id = module.declare("small", &[], &[I64]).unwrap();
        let mut f = module.build(id).unwrap();
        f.ret(&[3.into()]);
        f.compile_with(&mut wild).unwrap();
        assert_eq!(call(&module.function::<(), i64>(id).unwrap(), ()), 3);
    }
}

#[test]
fn a_nominator_sees_each_block_once_and_the_loops() {
    #[derive(Default)]
    struct Witness {
        loops: Loops,
        waiting: Vec<BlockId>,
        depths_of_calls: Vec<u32>,
    }
    impl Nominator for Witness {
        fn begin(&mut self, graph: &Graph) {
            self.loops.begin(graph);
            self.waiting = graph.blocks().collect();
            assert_eq!(
                graph.params(graph.entry()).map(|it| graph.ty(it)).collect::<Vec<_>>(),
                [Some(I64)]
            );
        }

        fn nominate(&mut self, graph: &Graph, block: BlockId, out: &mut Nominations) {
            assert_eq!(self.waiting.pop(), Some(block));
            assert!(
                graph.successors(block).all(|next| graph.predecessors(next).any(|it| it == block))
            );
            let calls = graph.ops(block).filter(|&op| graph.is_call(op));
            self.depths_of_calls.extend(calls.map(|_| graph.loop_depth(block)));
            self.loops.nominate(graph, block, out);
        }
    }
    let mut witness = Witness::default();
    check(&mut witness);
    assert_eq!((witness.waiting, witness.depths_of_calls), (vec![], vec![1]));
}

#[test]
fn a_nominator_that_uses_its_module_panics_and_does_no_harm() {
    struct Meddling(Function<i64, i64>);

    impl Nominator for Meddling {
        fn nominate(&mut self, _: &Graph, _: BlockId, _: &mut Nominations) {
            call(&self.0, 4);
        }
    }

    let module = Module::new().unwrap();
    let earlier = module.function(try_define::<i64, i64>(&module, triangle).unwrap()).unwrap();
    let mut meddling = Meddling(earlier);
    assert!(catch_unwind(AssertUnwindSafe(|| define(&module, &mut meddling))).is_err());
    let later = module.function::<i64, i64>(try_define::<i64, i64>(&module, triangle).unwrap());
    assert_eq!((call(&meddling.0, 4), call(&later.unwrap(), 5)), (10, 15));
}
