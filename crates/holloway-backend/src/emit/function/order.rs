//! The order of blocks in memory.
//!
//! It is the order of the graph, with two changes. Cold blocks go last. And a loop that tests at its
//! top has its header moved to its bottom, so that one branch both tests and closes it.

use holloway_ir::{Scratch, scratch};

use crate::graph::Graph;
use crate::mir::Function;

pub(super) fn of(function: &Function, graph: &Graph) -> Scratch<u32> {
    let blocks = 0..function.blocks.len() as u32;
    let mut order = scratch!(Option<u32>).with_room(blocks.len());
    // The loops around the current block whose headers may yet be moved, with where those are.
    let mut open = scratch!((u32, u32, usize));
    let successors = |block: u32| {
        let edges = function.blocks[block as usize].edges.clone();
        edges.map(|edge| function.edges[edge as usize].to)
    };
    for block in blocks.clone() {
        if !graph.is_cold(block) {
            if let Some(headed) = graph.loop_headed_by(block) {
                let stays = |&to: &u32| headed.range.contains(&(to as usize));
                if successors(block).len() == 2 && successors(block).filter(stays).count() == 1 {
                    open.push((block, headed.range.end as u32 - 1, order.len()));
                }
            }
            order.push(Some(block));
        }
        while let Some((header, _, index)) = open.pop_if(|&mut (_, last, _)| last == block) {
            let latch = order.last().copied().flatten().expect("the last block is in place");
            if successors(latch).eq([header]) {
                order[index] = None;
                order.push(Some(header));
            }
        }
    }
    let hot = scratch!(u32).with(order.iter().filter_map(|&block| block));
    hot.with(blocks.filter(|&block| graph.is_cold(block)))
}
