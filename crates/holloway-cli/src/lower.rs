//! Applies the GC rewrite to each trace of a file.

use holloway_backend::rewrite::{Layout, Nursery, rewrite};
use holloway_gc::compiled;
use holloway_ir::text::{Bridge, Module, Tree};
use holloway_ir::{Descrs, Trace};

/// The same file, lowered for a target and a heap with this nursery.
pub fn lower_module(
    module: &Module,
    target: Layout,
    nursery: Option<&compiled::Nursery>,
) -> Module {
    let can_move = |address| nursery.is_some_and(|it| it.range.contains(&(address as usize)));
    let nursery = nursery.map(|nursery| Nursery {
        object_limit: nursery.object_limit as u32,
        barrier_reach: nursery.reach as u32,
        can_move: &can_move,
    });
    let layout = Layout { nursery, ..target };
    let mut descrs = Descrs::default();
    let mut lower = |trace: &Trace| rewrite(trace, &module.descrs, &layout, &mut descrs).trace;
    let lower_tree = |Tree { root, bridges }| {
        let root = lower(root);
        let lower_bridge = |bridge: &Bridge| Bridge { trace: lower(&bridge.trace), ..*bridge };
        (root, bridges.iter().map(lower_bridge).collect())
    };
    let trees = module.trees().map(lower_tree).collect();
    Module::new(descrs, module.symbols.clone(), trees)
}
