//! Appending to the graph.

use holloway_ir::{Abi, CallDescr, Effects, Kind, Opcode, Scalar, Type};
use smallvec::SmallVec;

use super::{Builder, Flow, Leaf, Stop, Value};
use crate::Source;
use crate::graph::{Action, Arg, Args, BlockId, Exit, Inst, Var};

impl Builder<'_> {
    /// The line that is being built. In Holloway's own functions, it is that of the call.
    fn source(&self) -> Option<Source> {
        let frame = self.frames.iter().rfind(|frame| !frame.tree.is_library)?;
        Some(Source { function: frame.id, line: frame.line })
    }

    pub(super) fn emit_into(&mut self, action: Action, args: &[Arg], results: &[Var]) {
        let inst =
            Inst { action, args: args.into(), results: results.into(), source: self.source() };
        self.graph.blocks[self.current.index()].insts.push(inst);
    }

    pub(super) fn emit(&mut self, action: Action, args: &[Arg], results: &[Type]) -> Args {
        let results: SmallVec<[Var; 2]> = results.iter().map(|&ty| self.graph.var(ty)).collect();
        self.emit_into(action, args, &results);
        results.into_iter().map(Arg::Var).collect()
    }

    /// A new variable with the present value of `arg`.
    pub(super) fn copy(&mut self, arg: Arg) -> Arg {
        self.emit(Action::Move, &[arg], &[self.graph.type_of(arg)])[0]
    }

    pub(super) fn set(&mut self, variable: Arg, value: Arg) {
        self.emit_into(
            Action::Move,
            &[value],
            &[variable.var().expect("only variables are assigned")],
        );
    }

    pub(super) fn convert(&mut self, opcode: Opcode, result: Type, args: &[Arg]) -> Arg {
        self.emit(Action::Op(opcode, result), args, &[result])[0]
    }

    /// An operation whose result is a `bool` if it compares, and else has its operands' type.
    pub(super) fn op(&mut self, opcode: Opcode, args: &[Arg]) -> Arg {
        let operand = self.graph.type_of(args[opcode.typing_operand()]);
        self.convert(opcode, if opcode.is_comparison() { Type::WORD } else { operand }, args)
    }

    /// An operation on a value and a constant of the same type.
    pub(super) fn op_with(&mut self, opcode: Opcode, value: Arg, constant: i128) -> Arg {
        self.op(opcode, &[value, Arg::int(self.graph.type_of(value), constant)])
    }

    pub(super) fn select(&mut self, condition: Arg, yes: Arg, no: Arg) -> Arg {
        self.op(Opcode::Select, &[condition, yes, no])
    }

    /// Whether two scalars have the same bits.
    pub(super) fn identical(&mut self, a: Arg, b: Arg) -> Arg {
        let ty = self.graph.type_of(a);
        match ty.kind() {
            Kind::Int => self.op(Opcode::IntEq, &[a, b]),
            Kind::Ref => self.op(Opcode::PtrEq, &[a, b]),
            Kind::Float => {
                let bits = if ty == Type::F32 { Type::I32 } else { Type::I64 };
                let [a, b] = [a, b].map(|float| self.convert(Opcode::FloatToBits, bits, &[float]));
                self.op(Opcode::IntEq, &[a, b])
            }
        }
    }

    /// Calls one of the codewriter's own C functions.
    pub(super) fn call_helper(
        &mut self,
        function: usize,
        args: &[Arg],
        result: Type,
        effects: Effects,
        folds: bool,
    ) -> Arg {
        let params = args.iter().map(|&arg| Scalar::from(self.graph.type_of(arg))).collect();
        let descr = self.writer.descrs.call(CallDescr {
            abi: Abi::C,
            params,
            results: vec![result.into()],
            effects,
        });
        self.emit(
            Action::Residual { descr, folds },
            &[&[Arg::address(function)], args].concat(),
            &[result],
        )[0]
    }

    pub(super) fn end(&mut self, exit: Exit, args: &[Arg], targets: &[BlockId]) {
        let source = self.source();
        let block = &mut self.graph.blocks[self.current.index()];
        block.end(exit, args, targets);
        block.source = source;
    }

    pub(super) fn goto(&mut self, target: BlockId) {
        self.end(Exit::Goto, &[], &[target]);
    }

    /// Ends the block with an exit whose first target is a new block, and goes on there.
    pub(super) fn fork(&mut self, exit: Exit, args: &[Arg], otherwise: BlockId) {
        let next = self.graph.block();
        self.end(exit, args, &[next, otherwise]);
        self.current = next;
    }

    /// Goes on if the comparison holds, and else to `otherwise`.
    pub(super) fn require(&mut self, test: Opcode, args: &[Arg], otherwise: BlockId) {
        self.fork(Exit::Branch(test), args, otherwise);
    }

    pub(super) fn require_true(&mut self, flag: Arg, otherwise: BlockId) {
        self.require(Opcode::IntIsTrue, &[flag], otherwise);
    }

    /// A new block ends this way until it is given another end.
    pub(super) fn unreachable<T>(&mut self) -> Flow<T> {
        self.end(Exit::Unreachable, &[], &[]);
        Err(Stop::Diverged)
    }

    /// Fills in `block`, which only panics, and then carries on where it was.
    pub(super) fn failure(
        &mut self,
        block: BlockId,
        panic: impl FnOnce(&mut Self) -> Flow<Value>,
    ) -> Flow<()> {
        let resume = std::mem::replace(&mut self.current, block);
        super::reached(panic(self))?;
        self.current = resume;
        Ok(())
    }

    /// The scalar that a leaf is. A local that is borrowed here needs a real address.
    pub(super) fn arg(&mut self, leaf: Leaf) -> Arg {
        match leaf {
            Leaf::Arg(arg) => arg,
            Leaf::Borrow(borrow) => {
                self.pin(&self.borrows[borrow].0.clone());
                self.copy(Arg::address(0))
            }
        }
    }

    pub(super) fn args(&mut self, value: &Value) -> Args {
        value.leaves.iter().map(|&leaf| self.arg(leaf)).collect()
    }

    /// The one scalar of a number or a thin pointer.
    pub(super) fn scalar(&mut self, value: &Value) -> Arg {
        self.arg(value.leaves[0])
    }

    /// The scalars of these values, in packed order.
    pub(super) fn packed(&mut self, values: &[Value]) -> Vec<Arg> {
        let mut args: Vec<Arg> = values.iter().flat_map(|value| self.args(value)).collect();
        args.sort_by_key(|&arg| self.graph.type_of(arg));
        args
    }
}
