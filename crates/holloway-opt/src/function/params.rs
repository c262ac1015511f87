//! Finds the parameters that are *trivial*: every edge passes them either one same operand or themselves.
//!
//! Removing one may make others trivial, through any nest of loops. So a parameter that is not watches
//! itself and two different operands that it gets, and is looked at again when two of those may have
//! become one. Whoever watches both is on both of their lists, so only the shorter is searched.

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

#[derive(Clone, Copy, Default)]
struct List {
    first: u32,
    length: u32,
}

/// A list from each value through the numbers of the parameters that watch it.
struct Watchers {
    lists: Vec<List>,
    links: Vec<(u32, u32)>,
}

impl Watchers {
    fn add(&mut self, watched: Operand, watcher: usize) {
        if let Some(list) = watched.value().map(|value| &mut self.lists[value.index()]) {
            self.links.push((watcher as u32, list.first));
            *list = List { first: self.links.len() as u32 - 1, length: list.length + 1 };
        }
    }

    /// Has those who watch a parameter watch its alias, and adds all who may have watched both to `woken`.
    fn unite(&mut self, param: Value, alias: Operand, woken: &mut Vec<usize>) {
        let (mut short, mut constant) =
            (self.lists[param.index()], List { first: 0, length: u32::MAX / 2 });
        let long = alias.value().map_or(&mut constant, |alias| &mut self.lists[alias.index()]);
        if short.length > long.length {
            std::mem::swap(&mut short, long);
        }
        for _ in 0..short.length {
            let (watcher, next) = &mut self.links[short.first as usize];
            woken.push(*watcher as usize);
            let moved = std::mem::replace(&mut short.first, *next);
            *next = std::mem::replace(&mut long.first, moved);
        }
        long.length += short.length;
    }
}

impl Aliases {
    pub fn find(function: &Trace, cfg: &Cfg, context: Context) -> Aliases {
        if cfg.loops().is_empty() || !context.runs(Pass::Params) {
            return Aliases::default();
        }
        let mut params = Vec::with_capacity(cfg.order().len());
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
        let mut watchers = Watchers {
            lists: vec![List::default(); function.len()],
            links: Vec::with_capacity(3 * params.len()),
        };
        let mut unchecked: Vec<usize> = (0..params.len()).rev().collect();
        while let Some(number) = unchecked.pop() {
            let (param, checked) = (params[number].value, params[number].checked);
            if aliases.is_trivial(param) {
                continue;
            }
            let other = aliases.second_operand(function, cfg, &mut params[number]);
            let candidate = params[number].candidate;
            match other {
                Some(_) if params[number].checked == checked => {}
                Some(other) => [param.into(), candidate, other]
                    .into_iter()
                    .for_each(|it| watchers.add(it, number)),
                None => {
                    aliases.0[param.index()] = Some(candidate);
                    watchers.unite(param, candidate, &mut unchecked);
                }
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
