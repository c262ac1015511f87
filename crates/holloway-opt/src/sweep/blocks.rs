//! Copies what is alive of a function, with no empty blocks and no chains of `goto`.

use holloway_ir::{Block, Cfg, Opcode, Operand, Trace, Value};
use smallvec::SmallVec;

use super::{Copy, Sweep};
use crate::mapping::{Operands, body};

#[derive(Clone, Copy, Default)]
struct Plan {
    /// If the block is empty, the block whose `goto` is taken in its place.
    bypass: Option<Block>,
    is_header: bool,
    is_passed: bool,
    /// How many edges of the copy leave it, and how many lead to it.
    edges: u32,
    entries: u32,
    image: Option<Block>,
}

struct Layout<'l> {
    sweep: &'l Sweep<'l>,
    plans: Vec<Plan>,
    copy: Copy<'l>,
}

impl<'t> Sweep<'t> {
    pub(super) fn copy_function(&self) -> (Trace, Vec<Value>) {
        let trace = self.trace;
        let order: Vec<Block> = match self.outline.is_irreducible {
            true => Cfg::new(trace).order().into(),
            false => self.outline.blocks().collect(),
        };
        let plans = vec![Plan::default(); trace.blocks().len()];
        let mut layout = Layout { sweep: self, plans, copy: Copy::new(self) };
        layout.plan(&order);
        layout.copy.out.become_function();
        trace.inputs().for_each(|input| layout.copy.add(self, input));
        layout.fill(Block::ENTRY);
        for &block in &order {
            if let Some(image) = layout.plans[block.index()].image {
                layout.open(block, image);
                layout.fill(block);
            }
        }
        (layout.copy.out, layout.copy.origins)
    }
}

impl Layout<'_> {
    fn plan(&mut self, order: &[Block]) {
        let (sweep, trace) = (self.sweep, self.sweep.trace);
        for &block in order {
            self.plans[block.index()].is_passed = true;
            for edge in trace.edges(block) {
                let to = &mut self.plans[edge.to.index()];
                to.is_header |= to.is_passed;
            }
        }
        for &block in order[1..].iter().rev() {
            let mut alive = trace.block_values(block).skip(1).filter(|&at| sweep.keeps(at));
            let is_empty = alive.next().is_some_and(|first| trace[first].opcode == Opcode::Goto);
            if is_empty && !self.plans[block.index()].is_header {
                let onward = self.plans[trace.edges(block)[0].to.index()].bypass;
                self.plans[block.index()].bypass = onward.or(Some(block));
            }
        }
        for &block in order {
            if self.plans[block.index()].bypass.is_none() {
                let count = self.edge_count(block);
                self.plans[block.index()].edges = count as u32;
                for edge in 0..count {
                    let (to, _) = self.route(block, edge);
                    self.plans[to.index()].entries += 1;
                }
            }
        }
    }

    /// Where an edge leads in the end, and the `goto` that has its arguments, if it has any.
    fn route(&self, from: Block, edge: usize) -> (Block, Option<Value>) {
        let trace = self.sweep.trace;
        let to = trace.edges(from)[edge].to;
        match self.plans[to.index()].bypass {
            Some(last) => (trace.edges(last)[0].to, Some(trace.terminator(last))),
            None => {
                (to, Some(trace.terminator(from)).filter(|&it| trace[it].opcode == Opcode::Goto))
            }
        }
    }

    fn arguments(&self, goto: Option<Value>) -> impl Iterator<Item = Operand> {
        goto.into_iter().flat_map(|goto| self.sweep.live_args(goto))
    }

    /// How many edges a block keeps. If all are the same, that is one.
    fn edge_count(&self, block: Block) -> usize {
        let count = self.sweep.trace.edges(block).len();
        let is_like_first = |edge| {
            let ((a, a_goto), (b, b_goto)) = (self.route(block, 0), self.route(block, edge));
            a == b && self.arguments(a_goto).eq(self.arguments(b_goto))
        };
        if (1..count).all(is_like_first) { count.min(1) } else { count }
    }

    fn open(&mut self, block: Block, image: Block) {
        let (sweep, Copy { out, origins, .. }) = (self.sweep, &mut self.copy);
        let _ = out.open(image, &[]);
        origins.extend(sweep.trace.block_values(block).next());
        if sweep.trace.is_cold(block) {
            out.set_cold(image);
        }
        sweep
            .trace
            .params(block)
            .filter(|&it| sweep.keeps(it))
            .for_each(|it| self.copy.add(sweep, it));
    }

    /// Copies a block into the open one, and after it those that only it leads to.
    fn fill(&mut self, mut block: Block) {
        let (sweep, trace) = (self.sweep, self.sweep.trace);
        loop {
            let (last, count) = (trace.terminator(block), self.plans[block.index()].edges as usize);
            for at in body(trace, block).filter(|&at| sweep.keeps(at)) {
                self.copy.add(sweep, at);
            }
            if count == 0 {
                self.copy.add(sweep, last);
                self.copy.out.close();
                return;
            }
            let (to, goto) = self.route(block, 0);
            if count > 1 || self.plans[to.index()].entries > 1 {
                return self.end(block, count);
            }
            let params = trace.params(to).filter(|&param| sweep.keeps(param));
            for (param, arg) in params.zip(self.arguments(goto).collect::<Operands>()) {
                let image = self.copy.operand(arg);
                self.copy.mapping.bind(param, image);
            }
            block = to;
        }
    }

    fn end(&mut self, block: Block, count: usize) {
        let (sweep, trace) = (self.sweep, self.sweep.trace);
        let last = trace.terminator(block);
        let (mut args, mut edges) = (SmallVec::<[Operand; 16]>::new(), SmallVec::<[_; 2]>::new());
        for (index, edge) in trace.edges(block)[..count].iter().enumerate() {
            let ((to, goto), start) = (self.route(block, index), args.len());
            goto.into_iter()
                .flat_map(|it| sweep.live_args(it))
                .for_each(|it| args.push(self.copy.operand(it)));
            let image =
                *self.plans[to.index()].image.get_or_insert_with(|| self.copy.out.new_block());
            edges.push((edge.case.filter(|_| count > 1), image, start..args.len()));
        }
        let tested = (count > 1).then(|| self.copy.operand(trace.args(last)[0]));
        let opcode = if count > 1 { trace[last].opcode } else { Opcode::Goto };
        self.copy.out.provenance = trace[last].provenance;
        self.copy.out.end(
            opcode,
            tested,
            edges.into_iter().map(|(case, to, range)| (case, (to, &args[range]))),
        );
        self.copy.origins.push(last);
    }
}
