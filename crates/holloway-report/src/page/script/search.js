// Search over all pieces, hottest first. It parses only those whose raw text may match, stops when it has a page of
// results, and lets the browser draw as it goes.

const PIECES_IN_PAGE = 30;
const ROWS_IN_RESULT = 3;
const SLICE_MS = 25;

/** Gives a function from a piece to its matching rows. */
function searcher(query, pattern) {
  const numbers = (places) => new Set(places.flatMap((place, number) => (placeMatches(place, pattern) ? number : [])));
  const [guests, lines] = [numbers(log.guests), numbers(log.lines)];
  const uses = (list, wanted) => wanted.size > 0 && JSON.parse(list).some((number) => wanted.has(number));
  // The raw text is JSON, in which some characters are escaped.
  const raw = patternOf(JSON.stringify(query).slice(1, -1).replaceAll("<", "\\u003c"));
  return (piece) => {
    const block = blockOf(piece);
    const startsThere = guests.has(piece.location);
    const mayMatch = startsThere || uses(block.dataset.guests, guests) || uses(block.dataset.lines, lines) || raw.test(block.textContent);
    const { rows } = mayMatch ? codeOf(piece) : { rows: [] };
    const found = rows.filter((row) => rowMatches(row, pattern));
    return found.length || !startsThere || piece.parent ? found : [rows[0]];
  };
}

function searchView(parameters) {
  const q = parameters.get("q") ?? "";
  if (!q) return { node: html("div.column", html("p.empty", "Type a location, a Rust line or function, some IR or an instruction.")) };
  const pattern = patternOf(q);
  const [search, order] = [searcher(q, pattern), pieces.toSorted((a, b) => b.time - a.time)];
  const [list, status] = [html("ol.results"), html("span", { id: "status", role: "status" })];
  const more = button("Search on", () => resume(PIECES_IN_PAGE), { class: "more" });
  let [done, wanted, timer] = [0, 0, null];

  function resume(results) {
    wanted += results;
    clearTimeout(timer);
    const isHungry = () => done < order.length && list.childElementCount < wanted;
    for (const until = performance.now() + SLICE_MS; isHungry() && performance.now() < until; done++) {
      const rows = search(order[done]);
      if (rows.length) list.append(resultOf(order[done], rows, q, pattern));
    }
    const found = list.childElementCount;
    const among = done < order.length ? `the ${count(done)} hottest of ${count(order.length)}` : `all ${count(done)}`;
    status.textContent = `${isHungry() ? "searching: " : ""}${found ? count(found) : "none"} among ${among} pieces of code`;
    status.setAttribute("aria-busy", isHungry());
    more.hidden = isHungry() || done === order.length;
    if (isHungry() && list.isConnected) timer = setTimeout(resume, 0, 0);
  }

  const node = html("div.column", section(["Search for ", html("mark", q)], status, list, more));
  return { node, select: () => resume(wanted ? 0 : PIECES_IN_PAGE) };
}

function resultOf(piece, rows, q, pattern) {
  const to = (row, ...parts) => link("code", { piece: piece.number, ...rowParameters(row), q }, parts);
  const hit = (row) => {
    const place = (it) => {
      const texts = it ? [brief(it.name), it.name, it.function, it.text] : [""];
      return html("span.quiet", marked(texts.find((text) => text && pattern.test(text)) ?? texts[0], pattern));
    };
    const others = [...row.code.map((it) => it.text), ...row.notes.flatMap((it) => [it.name, it.note])];
    const other = others.find((text) => text && pattern.test(text)) ?? row.code[0]?.text ?? "";
    const start = pattern.exec(row.text)?.index ?? 0;
    const ir = start > 40 ? marked(`${row.text.slice(0, 20)}…${row.text.slice(start - 10)}`, pattern) : irOf(row.text, pattern);
    return to(row, { class: "hit" }, place(row.guest), place(row.rust), html("span.ir", ir), html("span", marked(other, pattern)));
  };
  const shown = rows.toSorted((a, b) => b.time - a.time || a.isDeferred - b.isDeferred).slice(0, ROWS_IN_RESULT);
  return html("li.card",
    html("h3", to(shown[0], label(piece), " ", html("span.place", piece.place.name)), " ",
      html("small", plural(rows.length, "row"), piece.time > 0 && ` · ${duration(piece.time)} in the piece`)),
    shown.map(hit));
}
