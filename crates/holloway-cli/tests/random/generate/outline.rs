//! Random graphs for functions, before they have any operations.

use fastrand::Rng;
use holloway_ir::{Block, Cfg, Opcode, Trace};

/// The successors of each block, which may repeat.
pub(super) struct Outline {
    pub successors: Vec<Vec<Block>>,
    pub cfg: Cfg,
}

impl Outline {
    /// The entry leads to block 1 alone, and that to all the others.
    pub fn new(rng: &mut Rng, count: usize) -> Outline {
        let reach = rng.choice([2, 3, 6]).unwrap();
        let mut successors = vec![Vec::new(); count];
        successors[0].push(Block::at(1));
        for block in 2..count {
            let from = block.saturating_sub(if rng.bool() { 1 } else { reach }).max(1);
            successors[rng.usize(from..block)].push(Block::at(block));
        }
        for (block, edges) in successors.iter_mut().enumerate().take(count - 1).skip(1) {
            let least = usize::from(edges.is_empty() && rng.u32(..8) != 0);
            for _ in 0..rng.choice([0, 0, 0, 0, 1, 1, 3]).unwrap().max(least) {
                edges.push(Block::at(rng.usize(block + 1..count.min(block + 1 + reach))));
            }
        }

        // An edge back to a dominator leaves the graph reducible. Any other may well not.
        let (acyclic, is_tangled) = (analysed(&successors), rng.u32(..5) < 2);
        for _ in 0..rng.usize(..=count.min(6)) {
            let from = Block::at(rng.usize(1..count));
            let earlier = (1..=from.index()).rev().map(Block::at);
            let targets = earlier.filter(|&to| is_tangled || acyclic.dominates(to, from));
            let to = rng.choice(targets.take(2 * reach).collect::<Vec<_>>()).unwrap();
            successors[from.index()].push(to);
        }
        // A join that returns to one of the ways to it makes a loop with two entrances.
        let ways = acyclic
            .order()
            .iter()
            .flat_map(|&join| acyclic.predecessors(join).iter().map(move |way| (way.block, join)));
        for (way, join) in
            ways.filter(|&(way, join)| is_tangled && !acyclic.dominates(way, join)).take(2)
        {
            successors[join.index()].push(way);
        }
        successors.iter_mut().for_each(|edges| rng.shuffle(edges));
        Outline { cfg: analysed(&successors), successors }
    }

    /// The loops that a block's edges repeat.
    pub fn repeated_by(&self, block: Block) -> impl Iterator<Item = &holloway_ir::Loop> {
        let headed =
            self.successors[block.index()].iter().filter_map(|&to| self.cfg.loop_headed_by(to));
        headed.filter(move |&id| self.cfg.is_in_loop(block, id)).map(|id| &self.cfg[id])
    }
}

fn analysed(successors: &[Vec<Block>]) -> Cfg {
    let mut skeleton = Trace::function();
    for (index, edges) in successors.iter().enumerate() {
        if index != 0 {
            let block = skeleton.new_block();
            let _ = skeleton.open(block, &[]);
        }
        skeleton.end(Opcode::Switch, None, edges.iter().map(|&to| (None, (to, &[][..]))));
    }
    Cfg::new(&skeleton)
}
