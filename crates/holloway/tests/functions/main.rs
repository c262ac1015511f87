//! The function builder, as its users see it.

mod calls;
mod flow;
mod modules;
mod nominators;
mod operations;
mod refused;

use holloway::function::{Builder, Error, Function, FunctionId, Module, Value, Values};

/// Declares a function, and has `describe` fill it in, given its parameters.
fn try_define<P: Values, R: Values>(
    module: &Module,
    describe: impl FnOnce(&mut Builder, &[Value], FunctionId),
) -> Result<FunctionId, Error> {
    let id = module.declare("f", P::TYPES, R::TYPES)?;
    let mut f = module.build(id)?;
    let params = f.params(f.entry()).to_vec();
    describe(&mut f, &params, id);
    f.compile().map(|()| id)
}

/// A function in a module of its own, which returns what `describe` gives.
fn straight<P: Values, R: Values>(
    describe: impl FnOnce(&mut Builder, &[Value]) -> Vec<Value>,
) -> Function<P, R> {
    let module = Module::new().unwrap();
    let id = try_define::<P, R>(&module, |f, params, _| {
        let results = describe(f, params);
        f.ret(&results);
    });
    module.function(id.unwrap()).unwrap()
}

#[track_caller]
fn call<P: Values, R: Values>(function: &Function<P, R>, args: P) -> R {
    try_call(function, args).unwrap()
}

fn try_call<P: Values, R: Values>(function: &Function<P, R>, args: P) -> Result<R, Error> {
    // SAFETY: each test's functions keep within the memory that it gives them.
    unsafe { function.call(args) }
}

/// Sums the numbers up to its argument, by recursion.
fn triangle(f: &mut Builder, params: &[Value], itself: FunctionId) {
    let (more, done) = (f.block(&[]), f.block(&[]));
    f.branch(params[0], (more, &[]), (done, &[]));
    f.switch_to(done);
    f.ret(&[0.into()]);
    f.switch_to(more);
    let less = f.sub(params[0], 1);
    let rest = f.call(itself, &[less])[0];
    let sum = f.add(rest, params[0]);
    f.ret(&[sum]);
}
