//! Which variables are live, found by walking back from each use, so the cost follows the answer.

use crate::graph::{Block, BlockId, Graph, Inst, Var};

/// The variables live on entry to each block.
pub struct Liveness(Vec<Vec<Var>>);

impl Liveness {
    pub fn new(graph: &Graph, order: &[BlockId]) -> Liveness {
        let mut predecessors = vec![Vec::new(); graph.blocks.len()];
        let mut defined_in = vec![Vec::new(); graph.vars.len()];
        let mut exposed_in = defined_in.clone();
        for &id in order {
            let block = &graph.blocks[id.index()];
            block.targets.iter().for_each(|target| predecessors[target.index()].push(id));
            let steps = block.insts.iter().map(|inst| (&inst.args, &inst.results[..]));
            for (args, results) in steps.chain([(&block.args, &[][..])]) {
                for var in args.iter().filter_map(|arg| arg.var()) {
                    if defined_in[var.index()].last() != Some(&id) {
                        exposed_in[var.index()].push(id);
                    }
                }
                results.iter().for_each(|var| defined_in[var.index()].push(id));
            }
        }
        let mut live_in = vec![Vec::new(); graph.blocks.len()];
        let mut defines = vec![None; graph.blocks.len()];
        for (var, mut pending) in (0..).map(Var).zip(exposed_in) {
            defined_in[var.index()].iter().for_each(|block| defines[block.index()] = Some(var));
            while let Some(block) = pending.pop() {
                if live_in[block.index()].last() != Some(&var) {
                    live_in[block.index()].push(var);
                    let earlier = predecessors[block.index()].iter();
                    pending.extend(earlier.filter(|earlier| defines[earlier.index()] != Some(var)));
                }
            }
        }
        Liveness(live_in)
    }

    pub fn on_entry(&self, block: BlockId) -> &[Var] {
        &self.0[block.index()]
    }

    /// What is live just before a block's exit.
    pub fn at_exit(&self, block: &Block) -> LiveSet {
        let mut live: Vec<Var> =
            block.targets.iter().flat_map(|&target| self.on_entry(target)).copied().collect();
        live.extend(block.args.iter().filter_map(|arg| arg.var()));
        live.sort_unstable();
        live.dedup();
        LiveSet(live)
    }
}

/// A small set of variables, sorted.
#[derive(Clone)]
pub struct LiveSet(Vec<Var>);

impl LiveSet {
    pub fn vars(&self) -> &[Var] {
        &self.0
    }

    pub fn contains(&self, var: Var) -> bool {
        self.0.binary_search(&var).is_ok()
    }

    pub fn remove_results(&mut self, inst: &Inst) {
        self.0.retain(|var| !inst.results.contains(var));
    }

    pub fn add_args(&mut self, inst: &Inst) {
        for var in inst.args.iter().filter_map(|arg| arg.var()) {
            if let Err(position) = self.0.binary_search(&var) {
                self.0.insert(position, var);
            }
        }
    }
}
