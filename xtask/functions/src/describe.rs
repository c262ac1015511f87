//! What kernels are written in, so that both compilers get the same blocks and operations.
//!
//! Every kernel takes a pointer and an integer, and gives an integer.

/// The type of a block's parameter.
#[derive(Clone, Copy)]
pub enum Ty {
    Int,
    Float,
}

/// What an array holds. A byte is loaded as an integer, and stored from one.
#[derive(Clone, Copy)]
pub enum Item {
    Byte,
    Int,
    Float,
}

/// An operation on two integers or two floats. `Shr` is unsigned, and the comparisons signed.
#[derive(Clone, Copy)]
pub enum Op {
    Add,
    Sub,
    Mul,
    And,
    Xor,
    Shl,
    Shr,
    Lt,
    Le,
}

pub type Edge<'a, D> = (<D as Describe>::Block, &'a [<D as Describe>::Value]);

pub trait Describe: Sized {
    type Value: Copy;
    type Block: Copy;

    fn inputs(&mut self) -> [Self::Value; 2];
    fn block<const N: usize>(&mut self, params: [Ty; N]) -> (Self::Block, [Self::Value; N]);
    fn switch_to(&mut self, block: Self::Block);
    fn int(&mut self, value: i64) -> Self::Value;
    fn float(&mut self, value: f64) -> Self::Value;
    fn op(&mut self, op: Op, a: Self::Value, b: Self::Value) -> Self::Value;
    fn to_float(&mut self, value: Self::Value) -> Self::Value;
    fn select(&mut self, condition: Self::Value, yes: Self::Value, no: Self::Value) -> Self::Value;
    fn load(&mut self, item: Item, base: Self::Value, index: Self::Value) -> Self::Value;
    fn store(&mut self, item: Item, base: Self::Value, index: Self::Value, value: Self::Value);
    fn recurse(&mut self, inputs: [Self::Value; 2]) -> Self::Value;
    fn goto(&mut self, to: Self::Block, args: &[Self::Value]);
    fn branch(&mut self, condition: Self::Value, yes: Edge<Self>, no: Edge<Self>);
    /// The cases are 0, 1, 2 and so on.
    fn switch(&mut self, value: Self::Value, cases: &[Self::Block], otherwise: Self::Block);
    fn ret(&mut self, result: Self::Value);

    /// An operation with a constant.
    fn with(&mut self, op: Op, a: Self::Value, b: i64) -> Self::Value {
        let b = self.int(b);
        self.op(op, a, b)
    }

    /// `while` as a simple front end writes it, with the test at the top. It gives the last state.
    fn repeat<const N: usize>(
        &mut self,
        (types, first): ([Ty; N], [Self::Value; N]),
        test: impl FnOnce(&mut Self, [Self::Value; N]) -> Self::Value,
        step: impl FnOnce(&mut Self, [Self::Value; N]) -> [Self::Value; N],
    ) -> [Self::Value; N] {
        let ((header, state), (body, []), (after, [])) =
            (self.block(types), self.block([]), self.block([]));
        self.goto(header, &first);
        self.switch_to(header);
        let goes_on = test(self, state);
        self.branch(goes_on, (body, &[]), (after, &[]));
        self.switch_to(body);
        let next = step(self, state);
        self.goto(header, &next);
        self.switch_to(after);
        state
    }

    /// `(0..count).fold(first, step)`.
    fn fold(
        &mut self,
        count: Self::Value,
        (ty, first): (Ty, Self::Value),
        step: impl FnOnce(&mut Self, Self::Value, Self::Value) -> Self::Value,
    ) -> Self::Value {
        let zero = self.int(0);
        let test = |d: &mut Self, [_, index]: [_; 2]| d.op(Op::Lt, index, count);
        let step = |d: &mut Self, [state, index]: [_; 2]| {
            [step(d, state, index), d.with(Op::Add, index, 1)]
        };
        self.repeat(([ty, Ty::Int], [first, zero]), test, step)[0]
    }

    /// `for index in (from..to).step_by(stride)`.
    fn each(
        &mut self,
        [from, to, stride]: [Self::Value; 3],
        body: impl FnOnce(&mut Self, Self::Value),
    ) {
        let test = |d: &mut Self, [index]: [_; 1]| d.op(Op::Lt, index, to);
        self.repeat(([Ty::Int], [from]), test, |d, [index]| {
            body(d, index);
            [d.op(Op::Add, index, stride)]
        });
    }
}
