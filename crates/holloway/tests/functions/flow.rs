//! Blocks and edges.

use holloway::function::Type::{I32, I64};
use holloway::function::{Module, Value};

use crate::{call, straight, try_define};

#[test]
fn blocks_are_filled_in_any_order_and_in_pieces() {
    let function = straight::<i64, i64>(|f, p| {
        let (last, first, unused) = (f.block(&[]), f.block(&[]), f.block(&[I32]));
        f.switch_to(first);
        let double = f.add(p[0], p[0]);
        f.switch_to(last);
        let result = f.sub(double, 1);
        f.switch_to(unused);
        f.neg(result);
        f.switch_to(first);
        f.goto(last, &[]);
        f.switch_to(f.entry());
        f.goto(first, &[]);
        f.switch_to(last);
        vec![result]
    });
    assert_eq!(call(&function, 21), 41);
}

#[test]
fn a_loop_with_two_entries_swaps_its_parameters() {
    let function = straight::<(i32, i64), (i64, i64)>(|f, p| {
        let (steps, done) = ([f.block(&[I64; 3]), f.block(&[I64; 3])], f.block(&[I64; 2]));
        let first = [p[1], 1.into(), 2.into()];
        f.branch(p[0], (steps[1], &first), (steps[0], &first));
        for (index, factor) in [3, 5].into_iter().enumerate() {
            f.switch_to(steps[index]);
            let &[left, a, b] = f.params(steps[index]) else { unreachable!() };
            let next = [f.sub(left, 1), b, f.mul(a, factor)];
            f.branch(left, (steps[1 - index], &next), (done, &[a, b]));
        }
        f.switch_to(done);
        f.params(done).to_vec()
    });
    for (start, count) in [(0, 0), (0, 5), (1, 5), (1, 8)] {
        let factors = [3, 5].into_iter().cycle().skip(start).take(count);
        let expected = factors.fold((1, 2), |(a, b), factor| (b, a * factor));
        assert_eq!(call(&function, (start as i32, count as i64)), expected);
    }
}

#[test]
fn a_switch_takes_dense_and_sparse_cases() {
    let keys: Vec<i64> = (0..20).chain([-7, 1000, u32::MAX.into()]).collect();
    let function = straight::<i32, i64>(|f, p| {
        let (done, rare) = (f.block(&[I64]), f.block(&[]));
        let args: Vec<[Value; 1]> = keys.iter().map(|&key| [key.into()]).collect();
        let cases: Vec<_> =
            keys.iter().zip(&args).map(|(&key, args)| (key, done, &args[..])).collect();
        f.switch(p[0], &cases, (rare, &[]));
        f.switch_to(rare);
        f.set_cold(rare);
        f.goto(done, &[99.into()]);
        f.switch_to(done);
        f.params(done).to_vec()
    });
    keys.iter().for_each(|&key| assert_eq!(call(&function, key as i32), key));
    [20, -2, i32::MIN].into_iter().for_each(|other| assert_eq!(call(&function, other), 99));
}

#[test]
fn a_long_chain_of_blocks_needs_little_stack() {
    let sum = || {
        let module = Module::new().unwrap();
        let id = try_define::<i64, i64>(&module, |f, p, _| {
            let (done, mut sum) = (f.block(&[I64]), p[0]);
            for step in 0..5000 {
                let next = f.block(&[]);
                sum = f.xor(sum, step);
                sum = f.add(sum, p[0]);
                f.branch(sum, (next, &[]), (done, &[(-1).into()]));
                f.switch_to(next);
            }
            f.goto(done, &[sum]);
            f.switch_to(done);
            let result = f.params(done)[0];
            f.ret(&[result]);
        });
        call(&module.function::<i64, i64>(id.unwrap()).unwrap(), 3)
    };
    let thread = std::thread::Builder::new().stack_size(256 << 10).spawn(sum).unwrap();
    assert_eq!(thread.join().unwrap(), (0..5000).fold(3, |sum, step| (sum ^ step) + 3));
}
