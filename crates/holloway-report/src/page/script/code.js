// One piece: for each operation its guest location, Rust line, IR and machine code.

/** Whether deferred operations and the guards' exits are shown. It lasts from one piece to the next. */
let showsDetail = false;

function codeView(parameters) {
  const piece = parameters.has("piece") ? pieces[parseInt(parameters.get("piece"))] : roots[0];
  if (!piece) return { node: html("div.column", pieces.length ? html("p.empty", "The log has no such code.") : noCode()) };
  const q = parameters.get("q") || null;
  const { declarations, rows, byPosition } = codeOf(piece);
  const context = {
    piece, pattern: q && patternOf(q), hottest: most(rows, (row) => row.time),
    declarations: new Map(declarations.map((text) => [text.split(" ")[1], text])),
  };
  const matches = q ? rows.filter((row) => rowMatches(row, context.pattern)) : [];
  const render = (row, index) => operationRow(row, pages.items[index - 1], context);
  const pages = new Pages(html("tbody", { id: "operations", click }), render, { size: 300, isEndless: true });
  const graph = rows[0].text.startsWith("function ") && graphOf(rows, (row) => go(row, "pushState"));
  let current = null;

  function fill(wanted) {
    const isShown = (row) => showsDetail || !row.isDeferred || row === wanted;
    pages.body.classList.toggle("detailed", showsDetail);
    pages.show(rows.filter(isShown));
  }

  function show(row) {
    if (row && !pages.items.includes(row)) fill(row);
    const element = row && pages.row(pages.items.indexOf(row));
    choose(pages.body, element);
    if (graph) graph.select(row ?? rows[0]);
    current = row;
    return element;
  }

  /** Selects a row and says so in the URL. Only a block is worth a step of the history. */
  function go(row, how = "replaceState", isInView = false) {
    if (!row) return;
    history[how](null, "", address("code", { piece: piece.number, ...rowParameters(row), q }));
    const element = show(row);
    if (!isInView) reveal(element);
  }

  // This comes before a link in the row is followed, so Back returns to the row.
  function click(event) {
    go(rows[event.target.closest("tr")?.dataset.row], "replaceState", true);
  }

  const next = (list, step) => step > 0
    ? list.find((row) => row.index > (current?.index ?? -1))
    : list.findLast((row) => row.index < (current?.index ?? 0));
  const dearest = rows.filter((row) => row.time).sort((a, b) => b.time - a.time);
  const keys = new Map([
    ["j", () => go(next(pages.items, 1))], ["k", () => go(next(pages.items, -1))],
    ["n", () => go(next(matches, 1) ?? matches[0])], ["p", () => go(next(matches, -1) ?? matches.at(-1))],
    ["h", () => go(dearest[(dearest.indexOf(current) + 1) % dearest.length])],
  ]);
  const keyButton = (name, key) => button([name, " ", html("kbd", key)], keys.get(key));

  function change(event) {
    showsDetail = event.target.checked;
    fill(current);
    show(current);
  }
  const deferred = plural(rows.filter((row) => row.isDeferred).length, "deferred operation");
  const checkbox = html("input", { type: "checkbox", id: "detail", change, checked: showsDetail ? "" : null });
  const tools = html("div.tools",
    html("div", label(piece), html("label", checkbox, ` Show exits and ${deferred}`)),
    q && [html("span", `${plural(matches.length, "row")} with `, html("mark", q)), keyButton("Previous", "p"), keyButton("Next", "n")],
    dearest.length > 0 && keyButton("Next hottest", "h"));

  const columns = [["time", "Time"], ["guest", "Guest"], ["rust", "Rust"], ["at", "#"], ["ir", "IR"], ["machine", "Machine code"]];
  const has = { time: dearest.length, guest: rows.some((row) => row.guest), rust: rows.some((row) => row.rust),
    at: byPosition.size, machine: rows.some((row) => row.code.length) };
  const lacks = Object.keys(has).filter((column) => !has[column]).map((column) => `no-${column}`);
  const isQuoted = rows.some((row) => row.guest?.text || row.rust?.text);
  fill();
  const listing = html(["div.listing", isQuoted ? "quoted" : "", ...lacks].join("."), tools, pages.earlier, table(columns, pages.body), pages.later,
    declarations.length > 0 && html("details", html("summary", plural(declarations.length, "declaration")), html("pre", declarations.join("\n"))));
  return {
    node: html("div.code", pieceHeading(piece), html("div.beside", graph && graph.node, listing)),
    keys,
    select(parameters) {
      const element = show(byPosition.get(parseInt(parameters.get("at"))) ?? rows[parseInt(parameters.get("row"))]);
      if (element) reveal(element);
    },
  };
}

/** The inputs have no position, nor has anything in the oldest logs. */
const rowParameters = (row) => (row.at == null ? { row: row.index } : { at: row.at });

function pieceHeading(piece) {
  const { parent, family, stages: [tracing, optimising, assembling] } = piece;
  const fact = (name, ...value) => html("div", html("dt", name), html("dd", value));
  const stages = `tracing ${duration(tracing)}, optimising ${duration(optimising)}, assembling ${duration(assembling)}`;
  return html("div.heading",
    html("h1", label(piece), " ", html("span.place", piece.place.name), " ", fateOf(piece)),
    quote(piece.place),
    html("dl.facts",
      parent && fact("Leaves", { id: "parent" }, link("code", { piece: parent.number, at: piece.at }, `guard ${piece.at}`), " of ", pieceLink(parent)),
      piece.jumpsTo != null && fact("Jumps to", pieceLink(pieces[piece.jumpsTo])),
      log.time.samples > 0 && fact("Own time", `${duration(piece.time)}, ${share(piece.time)}`),
      !parent && piece.entries != null && fact("Entries", count(piece.entries)),
      piece.runs != null && fact("Runs", count(piece.runs)),
      piece.exits != null && fact("Exits", count(piece.exits)),
      fact("Size", size(piece.bytes)),
      fact("Made", { title: stages }, `at ${duration(piece.when)}, in ${duration(tracing + optimising + assembling)}`),
      fact("Tree", link("tree", { piece: piece.number }, plural(family.bridges, "bridge")))));
}
