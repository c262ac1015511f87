// The drawing of a method's blocks.

/** Gives its element, and a way to show which row is selected. `go` selects a row. */
function graphOf(rows, go) {
  const blocks = blocksOf(rows);
  const { layers, segments, width, height } = layOut(blocks);
  const hottest = most(blocks, (block) => block.time);
  for (const block of blocks) block.node = blockNode(block, hottest, () => go(block.rows[0]));
  for (const segment of segments) segment.node = svg(`path.edge${segment.isBack ? ".back" : ""}`, { d: outline(segment) });
  const picture = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": "Blocks", keydown },
    segments.map(({ node }) => node), blocks.map(({ node }) => node));
  const pane = html("div.pane", picture);
  let [scale, current] = [null, blocks[0]];

  function zoom(factor) {
    scale = clamp((scale ?? clamp(pane.clientWidth / width, 0.7, 1)) * factor, 0.05, 2);
    picture.setAttribute("width", width * scale);
    picture.setAttribute("height", height * scale);
    const [x, y] = [current.x * scale - pane.scrollLeft, current.y * scale - pane.scrollTop];
    if (x < 40 || x > pane.clientWidth - 40) pane.scrollLeft += x - pane.clientWidth / 2;
    if (y < 30 || y > pane.clientHeight - 30) pane.scrollTop += y - pane.clientHeight / 2;
  }

  function keydown(event) {
    const layer = layers[current.layer].filter((node) => node.rows);
    const beside = (step) => layer[layer.indexOf(current) + step];
    const ways = { ArrowDown: current.targets[0], ArrowUp: current.sources[0], ArrowLeft: beside(-1), ArrowRight: beside(1) };
    if (!Object.hasOwn(ways, event.key) || event.altKey) return;
    event.preventDefault();
    if (ways[event.key]) go(ways[event.key].rows[0]);
    current.node.focus({ preventScroll: true });
  }

  function select(row) {
    current.node.setAttribute("tabindex", -1);
    current = blocks.findLast((block) => block.rows[0].index <= row.index);
    current.node.setAttribute("tabindex", 0);
    choose(picture, current.node);
    for (const { node, source, target, upper } of segments) {
      const isAhead = !upper || closesLoop(current, target) || upper.layer > current.layer;
      const isOnward = !source && isAhead && current.targets.includes(target);
      node.classList.toggle("lit", source === current || target === current || isOnward);
    }
    zoom(1);
  }

  function widen(event) {
    event.target.setAttribute("aria-pressed", node.classList.toggle("wide"));
    scale = null;
    zoom(1);
  }

  const key = (kind, name) => html("li", html(`span.swatch.${kind}`), name);
  const node = html("aside.graph.card",
    html("div.tools", html("b", plural(blocks.length, "block")),
      button("Wide", widen, { "aria-pressed": false }),
      button("−", () => zoom(1 / 1.4), { "aria-label": "Zoom out" }), button("+", () => zoom(1.4), { "aria-label": "Zoom in" })),
    html("ul.legend", key("looping", "in a loop"), key("cold", "cold"), key("exit", "exit"), key("return", "return")),
    pane);
  return { node, select };
}

function blockNode(block, hottest, click) {
  const { name, rows, x, y, time, isCold, isExit, isHeader, loops } = block;
  const kind = isExit ? "exit" : rows.at(-1).text.startsWith("finish") ? "return" : loops ? "looping" : "";
  const place = rows.slice(1).find((row) => row.guest)?.guest.name ?? "";
  const short = brief(place).length > 14 ? `…${place.slice(-13)}` : brief(place);
  const facts = [name, place, plural(rows.length - 1, "operation"), isHeader && "loop header", isCold && "cold", time && duration(time)];
  const { width, height } = BLOCK;
  return svg(`g.block.${kind}.${isCold ? "cold" : ""}.${isHeader ? "header" : ""}`,
    { transform: `translate(${x - width / 2} ${y - height / 2})`, role: "button", tabindex: -1, "data-name": name, click },
    svg("title", facts.filter(Boolean).join(", ")),
    svg("rect", { width, height, rx: 6 }),
    time > 0 && svg("rect.heat", { x: 5, y: height - 5, width: Math.max(3, ((width - 10) * time) / hottest), height: 3 }),
    svg("text.name", { x: 6, y: 13 }, name, isHeader && " ↺"),
    time > 0 && svg("text", { x: width - 5, y: 13, "text-anchor": "end" }, duration(time)),
    svg("text", { x: 6, y: 25 }, short));
}

/** The path of a segment, with an arrowhead where it reaches its target. */
function outline({ upper, lower, beside, block, source }) {
  if (beside) {
    // It goes across between the layers, where no block is.
    const [x, half] = [block.x - BLOCK.width / 4, BLOCK.height / 2];
    return source
      ? `M${x} ${block.y + half}v7H${beside.x}V${block.y}`
      : `M${beside.x} ${block.y}v${-half - 10}H${x}v10m-3 -5l3 5l3 -5`;
  }
  const [top, bottom] = [upper.y + BLOCK.height / 2, lower.y - BLOCK.height / 2];
  const middle = (top + bottom) / 2;
  const start = upper.rows ? `M${upper.x} ${top}` : `M${upper.x} ${upper.y}V${top}`;
  const end = lower.rows ? "m-3 -5l3 5l3 -5" : `V${lower.y}`;
  return `${start}C${upper.x} ${middle} ${lower.x} ${middle - 4} ${lower.x} ${bottom - 4}V${bottom}${end}`;
}
