//! `Cfg` against the definitions, on random graphs, and its cost on very large ones.

use fastrand::Rng;
use holloway_ir::{Block, Cfg, Detail, Opcode, Predecessor, Trace, Type};

/// A function with these successors for each block.
fn function(successors: &[Vec<usize>]) -> Trace {
    let mut function = Trace::function();
    let input = function.input(Type::I32);
    for _ in 1..successors.len() {
        function.new_block();
    }
    for (block, successors) in successors.iter().enumerate() {
        if block != 0 {
            let _ = function.open(Block::at(block), &[]);
        }
        let to = |&block: &usize| (Block::at(block), &[][..]);
        if let Some((last, cases)) = successors.split_last() {
            function.switch(input.into(), (0..).zip(cases.iter().map(to)), to(last));
        } else {
            function.push(Opcode::Finish, None, &[], Detail::None);
            function.close();
        }
    }
    function
}

/// The blocks at the end of a path of one or more edges from `start`, through allowed blocks only.
fn reached(function: &Trace, start: Block, is_allowed: impl Fn(Block) -> bool) -> Vec<Block> {
    let (mut found, mut pending) = (Vec::new(), vec![start]);
    while let Some(block) = pending.pop() {
        for edge in function.edges(block) {
            if is_allowed(edge.to) && !found.contains(&edge.to) {
                found.push(edge.to);
                pending.push(edge.to);
            }
        }
    }
    found
}

fn check_dominators(function: &Trace, cfg: &Cfg) {
    let all = reached(function, Block::ENTRY, |_| true);
    let is_reached = |block| block == Block::ENTRY || all.contains(&block);
    for a in function.blocks() {
        assert_eq!(cfg.is_reached(a), is_reached(a));
        let without = reached(function, Block::ENTRY, |block| block != a);
        for b in function.blocks() {
            let is_cut_off = a == Block::ENTRY || b != Block::ENTRY && !without.contains(&b);
            assert_eq!(cfg.dominates(a, b), is_reached(b) && is_cut_off, "{a:?} over {b:?}");
        }
    }
    for &block in cfg.order() {
        let strict = cfg.order().iter().filter(|&&it| it != block && cfg.dominates(it, block));
        assert_eq!(cfg.idom(block), strict.copied().next_back());
    }
}

fn check_order(function: &Trace, cfg: &Cfg) {
    assert_eq!(cfg.order().len(), function.blocks().filter(|&it| cfg.is_reached(it)).count());
    let mut predecessors = vec![Vec::new(); function.blocks().len()];
    for (position, &block) in cfg.order().iter().enumerate() {
        assert_eq!(cfg.position(block), position);
        for (leaving, edge) in function.edges(block).iter().zip(0..) {
            predecessors[leaving.to.index()].push(Predecessor { block, edge });
            let repeats =
                cfg.loop_headed_by(leaving.to).is_some_and(|it| cfg.is_in_loop(block, it));
            assert_eq!(cfg.position(leaving.to) <= position, repeats);
        }
    }
    for block in function.blocks() {
        assert_eq!(cfg.predecessors(block), predecessors[block.index()]);
    }
}

/// Checks that the loops among `blocks` are their strongly connected components, and counts them.
fn check_loops(function: &Trace, cfg: &Cfg, blocks: &[Block], around: &[Block]) -> usize {
    let onward = |block| reached(function, block, |it| blocks.contains(&it));
    let parent = around.last().and_then(|&header| cfg.loop_headed_by(header));
    let (mut rest, mut count) = (blocks, 0);
    while let Some(&first) = rest.first() {
        let mut members = onward(first);
        members.retain(|&block| onward(block).contains(&first));
        members.sort_by_key(|&block| cfg.position(block));
        rest = &rest[members.len().max(1)..];
        if members.is_empty() {
            assert_eq!((cfg.loop_of(first), cfg.depth(first) as usize), (parent, around.len()));
            continue;
        }
        let found = &cfg[cfg.loop_headed_by(first).expect("a cycle has a header")];
        assert_eq!(cfg.order()[found.range.clone()], members);
        assert_eq!((found.parent, found.depth as usize), (parent, around.len() + 1));
        let mut entering = members[1..].iter().flat_map(|&block| cfg.predecessors(block));
        assert_eq!(found.is_irreducible, entering.any(|edge| !members.contains(&edge.block)));
        count += 1 + check_loops(function, cfg, &members[1..], &[around, &[first]].concat());
    }
    count
}

#[test]
fn random_graphs_meet_the_definitions() {
    let (mut irreducible, mut nested) = (0, 0);
    for seed in 0..1500 {
        let mut rng = Rng::with_seed(seed);
        let (count, reach) = (rng.usize(2..24), rng.usize(2..12));
        let successors = (0..count).map(|block| {
            let near = block.saturating_sub(reach / 2).max(1)..count.min(block + reach);
            (0..[0, 1, 1, 2, 2, 2, 2, 3][rng.usize(..8)]).map(|_| rng.usize(near.clone())).collect()
        });
        let mut function = function(&successors.collect::<Vec<_>>());
        function.set_cold(Block::at(rng.usize(..count)));
        let cfg = Cfg::new(&function);
        check_dominators(&function, &cfg);
        check_order(&function, &cfg);
        assert_eq!(check_loops(&function, &cfg, cfg.order(), &[]), cfg.loops().len());
        irreducible += cfg.loops().iter().filter(|it| it.is_irreducible).count();
        nested += cfg.loops().iter().filter(|it| it.depth > 2).count();
    }
    assert!(irreducible > 300 && nested > 300, "{irreducible} irreducible, {nested} nested");
}

#[test]
fn the_likelier_successor_comes_next_unless_it_is_cold_or_leaves_the_loop() {
    let order = |function: &Trace| -> Vec<usize> {
        Cfg::new(function).order().iter().map(|block| block.index()).collect()
    };
    let mut diamond = function(&[vec![2, 1], vec![3], vec![3], vec![]]);
    assert_eq!(order(&diamond), [0, 2, 1, 3]);
    diamond.set_cold(Block::at(2));
    assert_eq!(order(&diamond), [0, 1, 2, 3]);
    assert_eq!(order(&function(&[vec![1], vec![2, 3], vec![], vec![1]])), [0, 1, 3, 2]);
}

/// Each of these takes minutes if anything is quadratic, or overflows the stack if it recurses.
#[test]
fn huge_graphs_are_no_trouble() {
    const HALF: usize = 50_000;
    let last = 2 * HALF + 1;
    // Block `n` heads a loop whose latch is block `last - n`.
    let mut nest: Vec<Vec<usize>> = (0..last).map(|block| vec![block + 1]).collect();
    (HALF + 1..last).for_each(|latch| nest[latch].push(last - latch));
    nest.push(Vec::new());
    let cfg = Cfg::new(&function(&nest));
    assert_eq!(cfg.depth(Block::at(HALF)) as usize, HALF);
    assert!(cfg.loops().iter().all(|it| !it.is_irreducible));

    // The entry also leads to every block, so into each loop from the side.
    nest[0] = (1..last).rev().collect();
    let cfg = Cfg::new(&function(&nest));
    assert_eq!(cfg.loops().iter().filter(|it| it.is_irreducible).count(), HALF);
    assert_eq!(cfg.idom(Block::at(HALF)), Some(Block::ENTRY));

    // A long chain, whose end leads to many blocks that the entry leads to as well.
    let mut comb: Vec<Vec<usize>> = (0..HALF).map(|block| vec![block + 1]).collect();
    comb.push((HALF + 1..last).collect());
    comb[0] = (HALF + 1..last).chain([1]).collect();
    comb.resize(last, Vec::new());
    assert_eq!(Cfg::new(&function(&comb)).idom(Block::at(last - 1)), Some(Block::ENTRY));
}
