//! Calls and terminators.

use holloway_ir::{Const, Detail, Opcode};

use super::builder::Edge;
use super::{Block, Builder, Error, ErrorKind, FunctionId, Type, Value};
use crate::ffi::Signature;

/// # Calls
impl Builder {
    /// Calls a function of the same module, and gives its results. The callee may be this function, or
    /// one that is compiled later.
    pub fn call(&mut self, callee: FunctionId, args: &[Value]) -> &[Value] {
        self.results.clear();
        if let Err(error) = self.module.admit(callee) {
            self.refuse(error);
            self.results.resize(callee.results.into(), Value::zero(Type::I32));
            return &self.results;
        }
        let declaration = self.module.declaration(callee);
        let taker = format_args!("`{}` takes", declaration.name);
        self.count("call", args, &taker, declaration.params.len());
        self.pass("call", (callee.entry.index() as u64).into(), Type::I64);
        args.iter().zip(&declaration.params).for_each(|(&arg, &ty)| self.pass("call", arg, ty));
        self.append(Opcode::Call, None, Detail::Call(declaration.descr));
        for &ty in &declaration.results {
            let result = self.compute(Opcode::Output, ty, Detail::None);
            self.results.push(result);
        }
        // This is how the call is left when the stack is full.
        self.append(Opcode::GuardNoException, None, Detail::None);
        &self.results
    }

    /// Calls the `extern "C"` function that a pointer leads to, and gives its result if it has one.
    /// Narrow integers are passed as they are [stored](Self::store), and returned as they are
    /// [loaded](Self::load).
    ///
    /// ```
    /// use holloway::ffi::{CType, Signature};
    /// use holloway::function::{Module, Type::F64};
    ///
    /// extern "C" fn cube_root(x: f64) -> f64 {
    ///     x.cbrt()
    /// }
    ///
    /// let module = Module::new()?;
    /// let side = module.declare("side", &[F64], &[F64])?;
    /// let mut f = module.build(side)?;
    /// let (volume, signature) = (f.params(f.entry())[0], Signature::new(&[CType::F64], Some(CType::F64)));
    /// let root = f.call_native(&signature, cube_root as *const (), &[volume]);
    /// f.ret(root.as_slice());
    /// f.compile()?;
    ///
    /// // SAFETY: `cube_root` has that signature, and takes any number.
    /// assert_eq!(unsafe { module.function::<f64, f64>(side)?.call(8.0) }?, 2.0);
    /// # Ok::<(), holloway::function::Error>(())
    /// ```
    pub fn call_native(
        &mut self,
        signature: &Signature,
        function: impl Into<Value>,
        args: &[Value],
    ) -> Option<Value> {
        const NAME: &str = "call_native";
        let descr = signature.descr();
        self.count(NAME, args, &"the signature takes", descr.params.len());
        self.pass(NAME, function.into(), Type::Pointer);
        args.iter().zip(&descr.params).for_each(|(&arg, &to)| self.pass_scalar(NAME, arg, to));
        // The collector has no maps of these frames, so to this code nothing moves.
        let descr =
            holloway_ir::CallDescr { effects: holloway_ir::Effects::FOREIGN, ..descr.clone() };
        let result = descr.results.first().map(|&scalar| Type::holding(scalar));
        let id = self.module.descrs.borrow_mut().call(descr);
        self.append(Opcode::Call, None, Detail::Call(id));
        result.map(|ty| self.compute(Opcode::Output, ty, Detail::None))
    }
}

/// # Terminators
///
/// Each ends the current block. An edge names a block, and passes a value for each of its parameters.
impl Builder {
    /// Goes to a block.
    pub fn goto(&mut self, to: Block, args: &[Value]) {
        self.end(Opcode::Goto, [(None, to, args)]);
    }

    /// Takes the edge `yes` unless the integer `condition` is 0, and else `no`. The code is laid out for
    /// `yes` to be the likelier.
    pub fn branch(
        &mut self,
        condition: impl Into<Value>,
        yes: (Block, &[Value]),
        no: (Block, &[Value]),
    ) {
        self.pass_integer("branch", condition.into());
        self.end(Opcode::Branch, [yes, no].map(|(to, args)| (None, to, args)));
    }

    /// Takes the edge whose case is the integer `value`, or else `otherwise`. The cases are distinct. For an
    /// [`I32`](Type::I32), each may be written as signed or as unsigned.
    pub fn switch(
        &mut self,
        value: impl Into<Value>,
        cases: &[(i64, Block, &[Value])],
        otherwise: (Block, &[Value]),
    ) {
        let (value, start) = (value.into(), self.edges.len());
        let ty = if value.ty() == Type::I32 { Type::I32 } else { Type::I64 };
        self.pass("switch", value, ty);
        let range = i32::MIN.into()..=i64::from(u32::MAX);
        if let Some((case, ..)) = cases.iter().find(|it| ty == Type::I32 && !range.contains(&it.0))
        {
            let fault = format_args!("is i32, so it cannot be {case}");
            self.refuse(Error::of_value(ErrorKind::BadEdge, value, fault));
        }
        let edges = cases
            .iter()
            .map(|&(case, to, args)| (Some(Const::int(ty.ir(), case).signed()), to, args));
        self.end(Opcode::Switch, edges.chain([(None, otherwise.0, otherwise.1)]));

        let mut sorted: Vec<i64> =
            self.edges[start..].iter().filter_map(|edge| edge.case).collect();
        sorted.sort_unstable();
        if let Some([case, _]) = sorted.array_windows().find(|[a, b]| a == b) {
            let fault = format_args!("is switched on with the case {case} twice");
            self.refuse(Error::of_value(ErrorKind::BadEdge, value, fault));
        }
    }

    /// Returns the function's results.
    pub fn ret(&mut self, results: &[Value]) {
        let declaration = self.module.declaration(self.function);
        self.count("ret", results, &"the function gives", declaration.results.len());
        results.iter().zip(&declaration.results).for_each(|(&it, &ty)| self.pass("ret", it, ty));
        self.end(Opcode::Finish, []);
    }

    fn end<'a>(
        &mut self,
        opcode: Opcode,
        edges: impl IntoIterator<Item = (Option<i64>, Block, &'a [Value])>,
    ) {
        let (name, start) = (opcode.name(), self.edges.len());
        for (case, to, args) in edges {
            if !self.owns(to) {
                return;
            }
            if to == self.entry() {
                self.refuse(Error::new(
                    ErrorKind::BadEdge,
                    format_args!("`{name}` leads to the entry"),
                ));
            }
            let params = self.blocks[to.number.index()].params.clone();
            self.count(name, args, &format_args!("{to} takes"), params.len());
            for (&arg, param) in args.iter().zip(params) {
                self.pass(name, arg, self.params[param].ty());
            }
            self.charge(1);
            self.edges.push(Edge { to: to.number, case });
        }
        self.append(opcode, None, Detail::None);
        let block = &mut self.blocks[self.current.index()];
        (block.edges, block.is_ended) = (start..self.edges.len(), true);
    }
}
