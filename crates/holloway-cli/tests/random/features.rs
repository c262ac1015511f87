//! What can be told of a function without running it, to check that the generator reaches everything.

use holloway_ir::{Block, Cfg, Class, Detail, Opcode, Trace, Type, Value};

/// Calls `saw` with the name of each feature, and whether the function has it.
pub fn of_source(function: &Trace, mut saw: impl FnMut(&'static str, bool)) {
    let (cfg, homes) = (Cfg::new(function), homes(function));
    saw("unreached block", cfg.order().len() < function.blocks().len());
    for &block in cfg.order() {
        let edges = function.edges(block);
        for (index, edge) in edges.iter().enumerate() {
            saw("critical edge", edges.len() > 1 && cfg.predecessors(edge.to).len() > 1);
            saw(
                "twin edges",
                edges[..index].iter().any(|earlier| {
                    earlier.to == edge.to
                        && function.edge_args(block, earlier) != function.edge_args(block, edge)
                }),
            );
            saw("many parameters", edge.arg_range().len() > 16);
        }
        let cases = || edges.iter().filter_map(|edge| edge.case);
        if let (6.., Some(least), Some(most)) = (cases().count(), cases().min(), cases().max()) {
            let is_dense = most.abs_diff(least) < 2 * cases().count() as u64;
            saw(if is_dense { "dense switch" } else { "sparse switch" }, true);
        }
        let mut has_collected = false;
        for at in function.block_values(block) {
            let mut used = function.args(at).iter().filter_map(|arg| arg.value());
            let is_from_afar = |it: Value| {
                homes[it.index()] != block
                    && matches!(function[it].opcode, Opcode::New | Opcode::NewArray)
            };
            saw("object held across blocks", has_collected && used.any(is_from_afar));
            has_collected |= function[at].opcode.class() == Class::Allocate;
        }
    }
}

/// The same for what the optimiser made of `source`.
pub fn of_optimised(source: &Trace, function: &Trace, mut saw: impl FnMut(&'static str, bool)) {
    let (cfg, homes) = (Cfg::new(function), homes(function));
    for at in cfg.order().iter().flat_map(|&block| function.block_values(block)) {
        let Detail::Exit(exit) = function[at].detail else { continue };
        let plan = function.exit_plan(exit);
        saw("deferred in a function", !plan.steps.is_empty());
        for store in plan.steps.iter().filter(|step| function[**step].opcode == Opcode::Store) {
            let [Some(object), _, Some(field)] =
                [0, 1, 2].map(|it| function.args(*store)[it].value())
            else {
                continue;
            };
            let home = homes[field.index()];
            // The generator fills a new object from parameters too, so this only bounds the count.
            let is_merged =
                function[object].deferred && function.params(home).any(|it| it == field);
            let is_unboxed = is_merged && reference_params(function) < reference_params(source);
            saw("virtual across a join", is_unboxed);
            saw("virtual round a loop", is_unboxed && cfg.loop_headed_by(home).is_some());
        }
    }
}

fn reference_params(function: &Trace) -> usize {
    let params =
        function.blocks().filter(|&it| function.is_filled(it)).flat_map(|it| function.params(it));
    params.filter(|&param| function[param].ty == Some(Type::Ref)).count()
}

fn homes(function: &Trace) -> Vec<Block> {
    let mut homes = vec![Block::ENTRY; function.len()];
    for block in function.blocks() {
        function.block_values(block).for_each(|value| homes[value.index()] = block);
    }
    homes
}
