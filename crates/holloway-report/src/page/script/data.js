// The log, as `index.rs` and `gather.rs` wrote it. Times are in microseconds.
// Whatever is looked up by a log's text is in a Map, where `__proto__` is a key like any other.

const log = JSON.parse(document.getElementById("index").textContent);
const { pieces } = log;

const ACTIVITIES = ["interpreter", "tracing", "compiling", "compiled code", "blackhole", "collector", "this log"];
const KINDS = ["loop", "function", "method", "bridge"];

pieces.forEach((piece, number) => {
  const [parent, at] = piece.parent ?? [];
  Object.assign(piece, { number, parent: pieces[parent], at, bridges: [], place: log.guests[piece.location] });
  piece.parent?.bridges.push(piece);
  piece.root = piece.parent?.root ?? piece;
  piece.time = sum(piece.costs, ([, [running]]) => running);
  piece.exits = sum(piece.costs, ([, , exits]) => exits);
  piece.family = { time: piece.time, bridges: 0 };
});
for (const { parent, family } of pieces.toReversed().filter((piece) => piece.parent)) {
  parent.family.time += family.time;
  parent.family.bridges += family.bridges + 1;
}
// The oldest logs have no such counts, which is not to say that they were 0.
if (!pieces.some((piece) => piece.entries || piece.exits)) {
  for (const row of [...pieces, ...log.hot]) row.entries = row.exits = null;
}
for (const mark of log.marks.filter((mark) => mark.piece != null)) pieces[mark.piece].fate ??= mark;

const hotterFirst = (a, b) => b.family.time - a.family.time || b.runs - a.runs || b.entries - a.entries;
const roots = pieces.filter((piece) => !piece.parent).sort(hotterFirst);
const hasManyJits = pieces.some((piece) => piece.jit !== pieces[0].jit);

function share(time) {
  const percent = (100 * time) / Math.max(log.time.total, 1);
  return percent > 0 && percent < 0.5 ? "<1%" : `${percent.toFixed(0)}%`;
}

const kindOf = (kind, ...parts) => html(`span.kind.${KINDS.includes(kind) ? kind : ""}`, kind, parts);
const label = (piece) => [kindOf(piece.kind, ` ${piece.id}`), hasManyJits && html("span.quiet", ` JIT ${piece.jit}`)];
const pieceLink = (piece, at) => link("code", { piece: piece.number, at }, { class: "piece" }, label(piece));
const fateOf = ({ fate }) => fate && html("span.tag", { title: `at ${duration(fate.when)}` }, fate.what);

/** A place without its folders, which rarely fit. A `mod.rs` is known only by its folder. */
function brief(name) {
  const kept = /[/\\]mod\.rs:\d+$/.test(name) ? 2 : 1;
  return /:\d+$/.test(name) ? name.split(/[/\\]/).slice(-kept).join("/") : name;
}

/** Leads to all the code from a guest's location or a Rust line. */
function placeLink({ name, function: inside }, shorten = brief) {
  return link("search", { q: name }, { class: "place", title: inside ? `${name} in ${inside}` : name }, shorten(name));
}

const blockOf = (piece) => document.getElementById(`piece-${piece.number}`);

/** Parses a piece. It gives the declarations, and a row for the inputs and for each operation. */
function codeOf(piece) {
  const [trace, operations, notes, instructions] = JSON.parse(blockOf(piece).textContent);
  const texts = trace.split("\n").filter((text) => text.trim());
  const start = Math.max(0, texts.findIndex((text) => /^(function )?\[/.test(text)));
  const newRow = (text, [at, guest, rust] = []) => ({
    text, at, guest: log.guests[guest], rust: log.lines[rust],
    isDeferred: text.startsWith("deferred "), code: [], notes: [], bridges: [], times: [0, 0, 0], exits: 0,
  });
  const rows = texts.slice(start).map((text, index) => newRow(text, operations[index - 1]));
  if (!rows.length) rows.push(newRow(""));
  // A block's heading has the site of whatever stands before it.
  for (const row of rows.filter(({ text }) => text.startsWith("block "))) row.guest = row.rust = undefined;
  const byPosition = new Map(rows.filter((row) => row.at != null).map((row) => [row.at, row]));

  // Code of no one operation goes with the inputs if it is the prologue, and else at the end.
  const rest = newRow("# code and data of no one operation");
  let last = rows[0];
  for (const [offset, at, text] of instructions) {
    const row = byPosition.get(at) ?? (last === rows[0] ? last : rest);
    // All the code of an invalidation's guard is out of line.
    const isApart = row.code.length ? row !== last || row.code.at(-1).isApart : row.text.startsWith("guard_not_invalidated");
    row.code.push({ offset: piece.offset + offset, text, isApart });
    last = row;
  }
  if (rest.code.length) rows.push(rest);

  for (const note of notes) byPosition.get(note.at)?.notes.push(note);
  for (const bridge of piece.bridges) byPosition.get(bridge.at)?.bridges.push(bridge);
  for (const [at, times, exits] of piece.costs) {
    const row = at == null ? rows[0] : byPosition.get(at);
    if (row) Object.assign(row, { times, exits });
  }
  rows.forEach((row, index) => Object.assign(row, { index, time: sum(row.times, (time) => time) }));
  return { declarations: texts.slice(0, start), rows, byPosition };
}

/** Finds a query in any case. `main.lua:12` does not find line 120. */
function patternOf(query) {
  const escaped = query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return new RegExp(escaped + (/:\d+$/.test(query) ? "(?!\\d)" : ""), "i");
}

const placeMatches = (place, pattern) => [place?.name, place?.function, place?.text].some((it) => it && pattern.test(it));

function rowMatches({ text, guest, rust, code, notes }, pattern) {
  return pattern.test(text) || placeMatches(guest, pattern) || placeMatches(rust, pattern) ||
    code.some((it) => pattern.test(it.text)) || notes.some((it) => pattern.test(it.name ?? "") || pattern.test(it.note));
}

/** Text with its first match marked. */
function marked(text, pattern) {
  const found = pattern?.exec(text);
  return found ? [text.slice(0, found.index), html("mark", found[0]), text.slice(found.index + found[0].length)] : text;
}
