//! Kernels through the function builder.

use holloway::ffi::CType;
use holloway::function::nominate::Nominator;
use holloway::function::{Block, Builder, Function, FunctionId, Module, Type, Value};

use crate::Compiler;
use crate::describe::{Describe, Edge, Item, Op, Ty};
use crate::kernels::Kernel;

pub struct Ours<N> {
    nominator: N,
    optimises: bool,
    module: Module,
    /// A function that does nothing. Any call makes all of a module executable.
    idle: Function<(), ()>,
    last: Option<Function<(*mut u8, i64), i64>>,
}

fn new_module() -> (Module, Function<(), ()>) {
    let module = Module::new().expect("there is a back end");
    let id = module.declare("idle", &[], &[]).unwrap();
    let mut f = module.build(id).unwrap();
    f.ret(&[]);
    f.compile().unwrap();
    let idle = module.function(id).unwrap();
    (module, idle)
}

impl<N: Nominator> Ours<N> {
    pub fn new(nominator: N) -> Self {
        let (module, idle) = new_module();
        Ours { nominator, optimises: false, module, idle, last: None }
    }

    pub fn optimising(self, optimises: bool) -> Self {
        Ours { optimises, ..self }
    }

    pub fn define(&mut self, describe: impl FnOnce(&mut Describer)) -> FunctionId {
        let id = self.module.declare("kernel", &[Type::Pointer, Type::I64], &[Type::I64]).unwrap();
        let mut describer = Describer { f: self.module.build(id).unwrap(), id };
        if self.optimises {
            describer.f.optimise();
        }
        describe(&mut describer);
        describer.f.compile_with(&mut self.nominator).unwrap();
        self.last = Some(self.module.function(id).unwrap());
        id
    }

    pub fn listing(mut self, kernel: &Kernel) -> String {
        let id = self.define(kernel.ours);
        self.module.listing(id, &mut self.nominator).unwrap()
    }
}

impl<N: Nominator> Compiler for Ours<N> {
    fn reset(&mut self) {
        ((self.module, self.idle), self.last) = (new_module(), None);
    }

    fn compile(&mut self, kernel: &Kernel) {
        self.define(kernel.ours);
    }

    fn seal(&mut self) {
        // SAFETY: it does nothing.
        unsafe { self.idle.call(()) }.unwrap();
    }

    unsafe fn run(&self, data: *mut u8, n: i64) -> i64 {
        // SAFETY: a kernel keeps within its input.
        unsafe { self.last.as_ref().expect("a kernel was compiled").call((data, n)) }.unwrap()
    }
}

pub struct Describer {
    f: Builder,
    id: FunctionId,
}

fn c_type(item: Item) -> CType {
    [CType::U8, CType::I64, CType::F64][item as usize]
}

impl Describe for Describer {
    type Value = Value;
    type Block = Block;

    fn inputs(&mut self) -> [Value; 2] {
        self.f.params(self.f.entry()).try_into().unwrap()
    }

    fn block<const N: usize>(&mut self, params: [Ty; N]) -> (Block, [Value; N]) {
        let block = self.f.block(&params.map(|ty| [Type::I64, Type::F64][ty as usize]));
        (block, self.f.params(block).try_into().unwrap())
    }

    fn switch_to(&mut self, block: Block) {
        self.f.switch_to(block);
    }

    fn int(&mut self, value: i64) -> Value {
        value.into()
    }

    fn float(&mut self, value: f64) -> Value {
        value.into()
    }

    fn op(&mut self, op: Op, a: Value, b: Value) -> Value {
        match op {
            Op::Add => self.f.add(a, b),
            Op::Sub => self.f.sub(a, b),
            Op::Mul => self.f.mul(a, b),
            Op::And => self.f.and(a, b),
            Op::Xor => self.f.xor(a, b),
            Op::Shl => self.f.shl(a, b),
            Op::Shr => self.f.shr_unsigned(a, b),
            Op::Lt => self.f.lt(a, b),
            Op::Le => self.f.le(a, b),
        }
    }

    fn to_float(&mut self, value: Value) -> Value {
        self.f.convert(value, Type::F64)
    }

    fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.f.select(condition, yes, no)
    }

    fn load(&mut self, item: Item, base: Value, index: Value) -> Value {
        let value = self.f.load(c_type(item), base, index);
        if value.ty() == Type::I32 { self.f.convert_unsigned(value, Type::I64) } else { value }
    }

    fn store(&mut self, item: Item, base: Value, index: Value, value: Value) {
        self.f.store(c_type(item), base, index, value);
    }

    fn recurse(&mut self, inputs: [Value; 2]) -> Value {
        self.f.call(self.id, &inputs)[0]
    }

    fn goto(&mut self, to: Block, args: &[Value]) {
        self.f.goto(to, args);
    }

    fn branch(&mut self, condition: Value, yes: Edge<Self>, no: Edge<Self>) {
        self.f.branch(condition, yes, no);
    }

    fn switch(&mut self, value: Value, cases: &[Block], otherwise: Block) {
        let cases: Vec<_> = (0..).zip(cases).map(|(case, &to)| (case, to, &[][..])).collect();
        self.f.switch(value, &cases, (otherwise, &[]));
    }

    fn ret(&mut self, result: Value) {
        self.f.ret(&[result]);
    }
}
