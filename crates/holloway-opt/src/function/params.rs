//! Finds the parameters that are *trivial*: every edge passes them either one same operand or themselves.
//!
//! Removing one may make others trivial, through any nest of loops. So a parameter that is not watches
//! two different operands that it gets, and is looked at again only if one of those turns out trivial.

use holloway_ir::{Block, Cfg, Operand, Trace, Value};

use crate::{Context, Pass};

/// What each trivial parameter stands for. A function with no loop needs none, since joins see to it.
#[derive(Default)]
pub(super) struct Aliases(Vec<Option<Operand>>);

struct Param {
    value: Value,
    block: Block,
    /// Its place among the block's parameters.
    index: usize,
    /// The edges before `checked` pass this, or the parameter itself.
    candidate: Operand,
    checked: usize,
}

impl Aliases {
    pub fn find(function: &Trace, cfg: &Cfg, context: Context) -> Aliases {
        if cfg.loops().is_empty() || !context.runs(Pass::Params) {
            return Aliases::default();
        }
        let mut params = Vec::new();
        for &block in &cfg.order()[1..] {
            let param = |(index, value): (_, Value)| Param {
                value,
                block,
                index,
                candidate: value.into(),
                checked: 0,
            };
            params.extend(function.params(block).enumerate().map(param));
        }
        let mut aliases = Aliases(vec![None; function.len()]);
        // A list from each value through the parameters that watch it.
        let (mut heads, mut watches) =
            (vec![None; function.len()], Vec::<(usize, Option<u32>)>::new());
        let mut unchecked: Vec<usize> = (0..params.len()).rev().collect();
        while let Some(number) = unchecked.pop() {
            let param = &mut params[number];
            if aliases.is_trivial(param.value) {
                continue;
            }
            if let Some(other) = aliases.second_operand(function, cfg, param) {
                for watched in [param.candidate, other].into_iter().filter_map(Operand::value) {
                    watches.push((number, heads[watched.index()].replace(watches.len() as u32)));
                }
                continue;
            }
            aliases.0[param.value.index()] = Some(param.candidate);
            let mut next = heads[param.value.index()];
            while let Some(&(watcher, later)) = next.map(|index| &watches[index as usize]) {
                unchecked.push(watcher);
                next = later;
            }
        }
        params.iter().for_each(|param| _ = aliases.shorten(param.value.into()));
        aliases
    }

    /// An operand that a parameter gets besides its candidate and itself.
    fn second_operand(
        &mut self,
        function: &Trace,
        cfg: &Cfg,
        param: &mut Param,
    ) -> Option<Operand> {
        param.candidate = self.shorten(param.candidate);
        for edge in &cfg.predecessors(param.block)[param.checked..] {
            let args =
                function.edge_args(edge.block, &function.edges(edge.block)[edge.edge as usize]);
            let arg = self.shorten(args[param.index]);
            if param.candidate == param.value.into() {
                param.candidate = arg;
            } else if arg != param.candidate && arg != param.value.into() {
                return Some(arg);
            }
            param.checked += 1;
        }
        None
    }

    /// Follows aliases to their end, and points each on the way at that.
    fn shorten(&mut self, mut operand: Operand) -> Operand {
        let root = std::iter::successors(Some(operand), |it| self.of(it.value()?)).last();
        let root = root.expect("the chain has a start");
        while let Some(alias) = operand.value().and_then(|value| self.0[value.index()].as_mut()) {
            operand = std::mem::replace(alias, root);
        }
        root
    }

    #[inline]
    pub fn of(&self, value: Value) -> Option<Operand> {
        *self.0.get(value.index())?
    }

    #[inline]
    pub fn is_trivial(&self, param: Value) -> bool {
        self.of(param).is_some()
    }

    /// What an operand stands for, if it is a trivial parameter, and else the operand.
    #[inline]
    pub fn root(&self, operand: Operand) -> Operand {
        operand.value().and_then(|value| self.of(value)).unwrap_or(operand)
    }
}
