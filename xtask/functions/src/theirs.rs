//! Kernels through Cranelift, used with care: no verifier, no unwinding tables, one arena for code, and
//! contexts that are used again. Blocks have their parameters from the start, so it builds no SSA.

use cranelift_codegen::Context;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F64, I32, I64};
use cranelift_codegen::ir::{
    AbiParam, Block, BlockArg, FuncRef, InstBuilder, JumpTableData, MemFlagsData, Value,
};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{ArenaMemoryProvider, JITBuilder, JITModule};
use cranelift_module::{FuncId, Module, default_libcall_names};

use crate::Compiler;
use crate::describe::{Describe, Edge, Item, Op, Ty};
use crate::kernels::Kernel;

pub struct Theirs {
    isa: OwnedTargetIsa,
    module: JITModule,
    context: Context,
    builder: FunctionBuilderContext,
    last: Option<FuncId>,
}

fn new_module(isa: &OwnedTargetIsa) -> JITModule {
    let mut builder = JITBuilder::with_isa(isa.clone(), default_libcall_names());
    builder.memory_provider(Box::new(ArenaMemoryProvider::new_with_size(16 << 20).unwrap()));
    JITModule::new(builder)
}

impl Theirs {
    pub fn new() -> Theirs {
        let mut flags = settings::builder();
        for (name, value) in
            [("opt_level", "speed"), ("enable_verifier", "false"), ("unwind_info", "false")]
        {
            flags.set(name, value).unwrap();
        }
        let isa = cranelift_native::builder().unwrap().finish(settings::Flags::new(flags)).unwrap();
        let module = new_module(&isa);
        let (context, builder) = (module.make_context(), FunctionBuilderContext::new());
        Theirs { isa, module, context, builder, last: None }
    }

    fn define(&mut self, kernel: &Kernel) -> FuncId {
        let Theirs { module, context, builder, .. } = self;
        context.func.signature.params.extend([AbiParam::new(I64); 2]);
        context.func.signature.returns.push(AbiParam::new(I64));
        let id = module.declare_anonymous_function(&context.func.signature).unwrap();
        let itself = module.declare_func_in_func(id, &mut context.func);
        let mut f = FunctionBuilder::new(&mut context.func, builder);
        let entry = f.create_block();
        f.append_block_params_for_function_params(entry);
        f.switch_to_block(entry);
        let mut describer = Describer { f, entry, itself };
        (kernel.theirs)(&mut describer);
        describer.f.seal_all_blocks();
        describer.f.finalize(module.target_config());
        module.define_function(id, context).unwrap();
        id
    }

    pub fn listing(mut self, kernel: &Kernel) -> String {
        self.context.set_disasm(true);
        self.define(kernel);
        self.context.compiled_code().and_then(|code| code.vcode.clone()).unwrap()
    }
}

impl Compiler for Theirs {
    fn reset(&mut self) {
        self.last = None;
        // SAFETY: no pointer to its code is left.
        unsafe { std::mem::replace(&mut self.module, new_module(&self.isa)).free_memory() };
    }

    fn compile(&mut self, kernel: &Kernel) {
        self.last = Some(self.define(kernel));
        self.module.clear_context(&mut self.context);
    }

    fn seal(&mut self) {
        self.module.finalize_definitions().unwrap();
    }

    unsafe fn run(&self, data: *mut u8, n: i64) -> i64 {
        type Native = unsafe extern "C" fn(*mut u8, i64) -> i64;
        let code = self.module.get_finalized_function(self.last.expect("a kernel was compiled"));
        // SAFETY: it was declared with this signature, and a kernel keeps within its input.
        unsafe { std::mem::transmute::<*const u8, Native>(code)(data, n) }
    }
}

pub struct Describer<'a> {
    f: FunctionBuilder<'a>,
    entry: Block,
    itself: FuncRef,
}

impl Describer<'_> {
    fn address(&mut self, item: Item, base: Value, index: Value) -> Value {
        let offset = if let Item::Byte = item { index } else { self.with(Op::Shl, index, 3) };
        self.f.ins().iadd(base, offset)
    }
}

fn block_args(values: &[Value]) -> smallvec::SmallVec<[BlockArg; 4]> {
    values.iter().map(|&value| value.into()).collect()
}

impl Describe for Describer<'_> {
    type Value = Value;
    type Block = Block;

    fn inputs(&mut self) -> [Value; 2] {
        self.f.block_params(self.entry).try_into().unwrap()
    }

    fn block<const N: usize>(&mut self, params: [Ty; N]) -> (Block, [Value; N]) {
        let block = self.f.create_block();
        (block, params.map(|ty| self.f.append_block_param(block, [I64, F64][ty as usize])))
    }

    fn switch_to(&mut self, block: Block) {
        self.f.switch_to_block(block);
    }

    fn int(&mut self, value: i64) -> Value {
        self.f.ins().iconst(I64, value)
    }

    fn float(&mut self, value: f64) -> Value {
        self.f.ins().f64const(value)
    }

    fn op(&mut self, op: Op, a: Value, b: Value) -> Value {
        let is_float = self.f.func.dfg.value_type(a).is_float();
        let ins = self.f.ins();
        match op {
            Op::Add if is_float => ins.fadd(a, b),
            Op::Sub if is_float => ins.fsub(a, b),
            Op::Mul if is_float => ins.fmul(a, b),
            Op::Lt if is_float => ins.fcmp(FloatCC::LessThan, a, b),
            Op::Le if is_float => ins.fcmp(FloatCC::LessThanOrEqual, a, b),
            Op::Add => ins.iadd(a, b),
            Op::Sub => ins.isub(a, b),
            Op::Mul => ins.imul(a, b),
            Op::And => ins.band(a, b),
            Op::Xor => ins.bxor(a, b),
            Op::Shl => ins.ishl(a, b),
            Op::Shr => ins.ushr(a, b),
            Op::Lt => ins.icmp(IntCC::SignedLessThan, a, b),
            Op::Le => ins.icmp(IntCC::SignedLessThanOrEqual, a, b),
        }
    }

    fn to_float(&mut self, value: Value) -> Value {
        self.f.ins().fcvt_from_sint(F64, value)
    }

    fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.f.ins().select(condition, yes, no)
    }

    fn load(&mut self, item: Item, base: Value, index: Value) -> Value {
        let (address, flags) = (self.address(item, base, index), MemFlagsData::trusted());
        match item {
            Item::Byte => self.f.ins().uload8(I64, flags, address, 0),
            Item::Int => self.f.ins().load(I64, flags, address, 0),
            Item::Float => self.f.ins().load(F64, flags, address, 0),
        }
    }

    fn store(&mut self, item: Item, base: Value, index: Value, value: Value) {
        let (address, flags) = (self.address(item, base, index), MemFlagsData::trusted());
        match item {
            Item::Byte => self.f.ins().istore8(flags, value, address, 0),
            Item::Int | Item::Float => self.f.ins().store(flags, value, address, 0),
        };
    }

    fn recurse(&mut self, inputs: [Value; 2]) -> Value {
        let call = self.f.ins().call(self.itself, &inputs);
        self.f.inst_results(call)[0]
    }

    fn goto(&mut self, to: Block, args: &[Value]) {
        self.f.ins().jump(to, &block_args(args));
    }

    fn branch(&mut self, condition: Value, yes: Edge<Self>, no: Edge<Self>) {
        self.f.ins().brif(condition, yes.0, &block_args(yes.1), no.0, &block_args(no.1));
    }

    fn switch(&mut self, value: Value, cases: &[Block], otherwise: Block) {
        let mut edge = |&to: &Block| self.f.func.dfg.block_call(to, &[]);
        let (otherwise, cases) = (edge(&otherwise), cases.iter().map(edge).collect::<Vec<_>>());
        let table = self.f.create_jump_table(JumpTableData::new(otherwise, &cases));
        let index = self.f.ins().ireduce(I32, value);
        self.f.ins().br_table(index, table);
    }

    fn ret(&mut self, result: Value) {
        self.f.ins().return_(&[result]);
    }
}
