// A method's blocks, and where to draw them.
//
// Blocks go in layers, so that every edge leads down but those that close a loop. An edge that spans layers has a
// waypoint in each, which keeps it clear of the blocks. All the edges to one block share their waypoints.

const BLOCK = { width: 92, height: 34, gap: 10, layer: 62 };

/** Cuts the rows of a function into blocks, the entry first. */
function blocksOf(rows) {
  const blocks = [];
  for (const row of rows.filter((row) => !row.text.startsWith("#"))) {
    const name = blocks.length ? /^block (\S+)/.exec(row.text)?.[1] : "entry";
    if (name) blocks.push({ name, rows: [], isCold: / cold$/.test(row.text), sources: [], loops: 0 });
    blocks.at(-1).rows.push(row);
  }
  const byName = new Map(blocks.map((block) => [block.name, block]));
  for (const block of blocks) {
    const edges = /^(?:goto|branch\(.*?\)|switch\(.*?\)) (.*)/.exec(block.rows.at(-1).text)?.[1] ?? "";
    const names = edges.replace(/\(.*?\)/g, "").split(",").map((edge) => edge.split(":").at(-1).trim());
    block.targets = [...new Set(names)].map((name) => byName.get(name)).filter(Boolean);
    block.targets.forEach((target) => target.sources.push(block));
    block.isExit = block.rows.some((row) => row.text.startsWith("guard_always_fails"));
    block.time = sum(block.rows, (row) => row.time);
  }
  return blocks;
}

/** In reverse postorder, so that just the edges which close a loop lead to an earlier block. */
function inOrder(blocks) {
  const [order, seen] = [[], new Set()];
  for (const first of blocks) {
    const stack = seen.has(first) ? [] : [first];
    seen.add(first);
    while (stack.length) {
      const next = stack.at(-1).targets.findLast((target) => !seen.has(target));
      if (next) seen.add(stack[stack.push(next) - 1]);
      else order.push(stack.pop());
    }
  }
  order.reverse().forEach((block, index) => (block.order = index));
  return order;
}

const closesLoop = (source, target) => target.order <= source.order;

/** Counts the loops that each block is in: those whose back edges it reaches without passing the header. */
function markLoops(order) {
  for (const header of order) {
    const body = new Set(header.sources.filter((source) => closesLoop(source, header)));
    header.isHeader = body.size > 0;
    for (const block of body) {
      if (block !== header) block.sources.filter((it) => it.order >= header.order).forEach((it) => body.add(it));
      block.loops++;
    }
  }
}

/** Gives each block an `x` and a `y`. Gives the layers, the segments of edges between them, and the size. */
function layOut(blocks) {
  const order = inOrder(blocks);
  markLoops(order);
  const [layers, segments] = [[], []];
  const place = (node, layer, width) => {
    Object.assign(node, { layer, width, above: [], below: [], y: BLOCK.layer * (layer + 0.5) });
    (layers[layer] ??= []).push(node);
    return node;
  };
  const join = (upper, lower, edge) => {
    upper.below.push(lower);
    lower.above.push(upper);
    segments.push({ upper, lower, ...edge });
  };
  const split = (block) => [false, true].map((back) => block.sources.filter((it) => closesLoop(it, block) === back));
  for (const block of order) place(block, most(split(block)[0], (source) => source.layer + 1), BLOCK.width);

  for (const target of order) {
    const [forward, back] = split(target);
    const way = [target];
    for (const source of forward) {
      while (way.at(-1).layer > source.layer + 1) {
        const lower = way.at(-1);
        join(way[way.push(place({}, lower.layer - 1, 0)) - 1], lower, { target });
      }
      join(source, way[target.layer - source.layer - 1], { source, target });
    }
    // The way back passes beside both its ends, so that it too leaves from below and enters from above.
    const wayBack = [];
    for (const source of back) {
      while (wayBack.length <= source.layer - target.layer) {
        const point = place({ header: wayBack.length ? null : target }, target.layer + wayBack.length, 0);
        if (wayBack.length) join(wayBack.at(-1), point, { target, isBack: true });
        wayBack.push(point);
      }
      segments.push({ beside: wayBack[source.layer - target.layer], block: source, source, target, isBack: true });
    }
    if (back.length) segments.push({ beside: wayBack[0], block: target, target, isBack: true });
  }
  sortLayers(layers);
  return { layers, segments, width: spread(layers), height: layers.length * BLOCK.layer };
}

/** Puts each node near those above it, for fewer crossings. A way back ends just left of its header. */
function sortLayers(layers) {
  for (const layer of layers) {
    for (const node of layer) {
      const rank = (upper) => upper.x + upper.below.indexOf(node) / (upper.below.length + 1);
      node.key = sum(node.above, rank) / node.above.length || 0;
    }
    const key = (node) => (node.header ? node.header.key - 1e-6 : node.key);
    layer.sort((a, b) => key(a) - key(b));
    layer.forEach((node, index) => (node.x = index));
  }
}

/** Straightens the edges by sweeps down and up. Gives the width. */
function spread(layers) {
  for (const layer of layers) settle(layer, () => 0);
  const middle = (nodes) => nodes.map(({ x }) => x).sort((a, b) => a - b)[(nodes.length - 1) >> 1];
  for (const side of ["above", "below", "above", "below", "above"]) {
    for (const layer of side === "above" ? layers : layers.toReversed()) {
      // The pull to the centre keeps a long chain of branches from drifting sideways.
      const wish = (node) => (middle(node[side]) ?? node.x) * (node.width ? 0.85 : 1);
      settle(layer, (node) => (node.header ? wish(node.header) - BLOCK.width / 2 - BLOCK.gap : wish(node)));
    }
  }
  const nodes = layers.flat();
  const left = most(nodes, (node) => node.width / 2 - node.x) + BLOCK.gap;
  nodes.forEach((node) => (node.x += left));
  return most(nodes, (node) => node.x + node.width / 2) + BLOCK.gap;
}

/** Moves a layer's nodes as near to their wishes as their order allows. Those that would touch move as one. */
function settle(layer, wish) {
  const groups = [];
  let room = 0;
  for (const node of layer) {
    node.room = room + node.width / 2;
    room += node.width + BLOCK.gap;
    let group = { nodes: [node], total: wish(node) - node.room };
    while (groups.length && groups.at(-1).total / groups.at(-1).nodes.length > group.total / group.nodes.length) {
      const before = groups.pop();
      group = { nodes: before.nodes.concat(group.nodes), total: before.total + group.total };
    }
    groups.push(group);
  }
  for (const { nodes, total } of groups) nodes.forEach((node) => (node.x = total / nodes.length + node.room));
}
