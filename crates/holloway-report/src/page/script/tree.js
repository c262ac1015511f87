// Each root with its bridges, each under the piece whose guard it leaves.

/** Beyond this a chain of bridges would walk off the page. */
const MAX_INDENT = 12;

function treeView() {
  if (!roots.length) return { node: html("div.column", section("Tree", "", noCode())) };
  const open = new Set([roots[0]]);
  const pages = new Pages(html("tbody", { id: "pieces" }), row, { size: 200, isEndless: true });

  /** By a stack of its own, since a chain may be thousands long. */
  function flatten() {
    const [rows, stack] = [[], roots.toReversed().map((piece) => ({ piece, depth: 0 }))];
    while (stack.length) {
      const { piece, depth } = rows[rows.push(stack.pop()) - 1];
      if (!open.has(piece.root)) continue;
      for (const bridge of piece.bridges.toSorted(hotterFirst).reverse()) stack.push({ piece: bridge, depth: depth + 1 });
    }
    return rows;
  }

  function showAround(piece) {
    const rows = flatten();
    const index = rows.findIndex((row) => row.piece === piece);
    return pages.show(rows, index).row(index);
  }

  function toggle(root, event) {
    const top = event.target.closest("tr").getBoundingClientRect().top;
    if (!open.delete(root)) open.add(root);
    const shown = showAround(root);
    scrollBy(0, shown.getBoundingClientRect().top - top);
    shown.querySelector("button").focus();
  }

  function row({ piece, depth }) {
    const { parent, family, guard: [guest, rust] } = piece;
    const name = { class: "toggle", "aria-expanded": open.has(piece), "aria-label": "Bridges" };
    return html(parent ? "tr" : "tr.root",
      html("td.branch", { "--depth": Math.min(depth, MAX_INDENT) },
        !parent && family.bridges ? button("", (event) => toggle(piece, event), name) : html("span.toggle"),
        pieceLink(piece), " ", fateOf(piece)),
      html("td.name", parent
        ? [link("code", { piece: parent.number, at: piece.at }, `guard ${piece.at}`), depth > MAX_INDENT && ` of ${parent.id}`,
          [log.guests[guest], log.lines[rust]].map((place) => place && [html("span.quiet", " · "), placeLink(place)])]
        : [link("code", { piece: piece.number }, { class: "place" }, piece.place.name),
          family.bridges > 0 && html("span.quiet", ` · ${plural(family.bridges, "bridge")}`)]),
      timed(piece.time),
      html("td.share", bar(family.time / roots[0].family.time), family.time > 0 && share(family.time)),
      counted(parent ? null : piece.entries), counted(piece.runs), counted(piece.exits),
      html("td.number.quiet", size(piece.bytes)));
  }

  const columns = [
    ["", "Code"], ["", "Starts at"], ["number", "Own time"],
    ["", "With bridges", "Its share of all the time, with that of the bridges under it"],
    ...COUNT_COLUMNS, ["number", "Size"],
  ];
  pages.show(flatten());
  const remark = `${plural(roots.length, "root")} and ${plural(pieces.length - roots.length, "bridge")}, hottest first`;
  return {
    node: html("div.column", section("Tree", remark, pages.earlier, table(columns, pages.body), pages.later)),
    select(parameters) {
      const piece = pieces[parseInt(parameters.get("piece"))];
      if (piece) open.add(piece.root);
      const shown = piece && showAround(piece);
      choose(pages.body, shown);
      if (shown) reveal(shown);
    },
  };
}
