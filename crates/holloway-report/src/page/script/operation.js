// One operation, as the cells of its row.

const CALL_REASONS = new Map(Object.entries({
  unmarked: "it has no `#[jit]`", library: "it is library code", pointer: "it is called through a pointer",
  loop: "it has a loop", condition: "its condition for inlining is false", opaque: "it is `dont_look_inside`",
  promised: "a hint asks for a call", refused: "it cannot be traced", portal: "it is the portal",
  size: "it is too large to inline", conditional: "it is a conditional call", operation: "it carries out an operation",
}));

function noteOf({ note, name, why, definition, escapeAt }, piece, pattern) {
  const named = name && html("code", { title: name }, marked(pattern?.test(name) ? name : name.replace(/\w+::/g, ""), pattern));
  if (note === "call") {
    return html("div.note", "calls ", named || "native code", ": ", CALL_REASONS.has(why) ? prose(CALL_REASONS.get(why)) : why,
      definition != null && [" · ", placeLink(log.lines[definition])]);
  }
  if (note === "allocation") {
    return html("div.note", "allocates ", named || "an object", `, which is ${why} at `,
      link("code", { piece: piece.number, at: escapeAt }, `operation ${escapeAt}`));
  }
  return html("span.tag", note === "forcing" ? "fails if the frame is forced" : note);
}

/** A line of IR. A guard's exit is most of its text and little of its meaning, so it shows only on request. */
function irOf(text, pattern, declarations) {
  if (pattern?.test(text)) return marked(text, pattern);
  const parts = /^(.*? = |deferred )?(\w+)(.*)$/s.exec(text);
  if (!parts) return html("span.quiet", text);
  const [, results, name, rest] = parts;
  const [, operands, exit, close, values] = /^(.*?)((?:, )?exit=\d+)?(\))( \[.*)$/s.exec(rest) ?? [];
  const kind = /^guard/.test(name) ? "guard" : /^(call|cond_call|new)/.test(name) ? "dear"
    : /^(block|label|goto|branch|switch|jump|finish|function)$/.test(name) ? "flow" : "";
  return [results, html(`b.${kind}`, name), close
    ? [operands, html("span.detail", exit), close, html("span.detail", values)]
    : html("span", { title: declarations?.get(/descr=(\w+)/.exec(rest)?.[1]) }, rest)];
}

function instructionOf({ offset, text, isApart }, pattern, isGuard) {
  const kind = !isApart ? "" : isGuard && !pattern?.test(text) ? "detail" : "quiet";
  return html(`div.${kind}`, html("span.offset", offset.toString(16).padStart(4, "0")), marked(text, pattern));
}

/** A place is spelled out only where it changes. */
function placeCell(kind, place, before, pattern) {
  if (!place) return html(`td.${kind}`);
  const text = [html("div", placeLink(place), place.function && html("span.quiet", ` ${place.function}`)), quote(place, pattern)];
  return html(`td.${kind}.${place === before ? "same" : "new"}`, text);
}

function timeCell({ time, times }, hottest) {
  const names = ["running", "in the collector", "in the blackhole"];
  const title = times.flatMap((part, index) => (part ? `${duration(part)} ${names[index]}` : [])).join(", ");
  return html("td.time", time > 0 && [{ title }, duration(time), bar(time / hottest)]);
}

/** `before` is the row above. */
function operationRow(row, before, { piece, pattern, declarations, hottest }) {
  const { at, text, guest, rust, code, notes, bridges, exits } = row;
  const isGuard = text.startsWith("guard");
  const isLabel = /^block |\blabel\(/.test(text);
  const kinds = [row.isDeferred && "deferred", isLabel && "label", pattern && rowMatches(row, pattern) && "match"];
  return html(["tr", ...kinds.filter(Boolean)].join("."), { "data-row": row.index },
    timeCell(row, hottest),
    placeCell("guest", guest, before?.guest, pattern),
    placeCell("rust", rust, before?.rust, pattern),
    html("td.at", at != null && String(at)),
    html("td.ir", irOf(text, pattern, declarations), " ",
      exits > 0 && html("span.tag.exits", plural(exits, "exit")),
      bridges.map((bridge) => html("span.onward", "→ ", pieceLink(bridge), bridge.runs > 0 && ` ${plural(bridge.runs, "run")}`)),
      text.startsWith("jump") && piece.jumpsTo != null && html("span.onward", "→ ", pieceLink(pieces[piece.jumpsTo])),
      notes.map((note) => noteOf(note, piece, pattern))),
    html("td.machine", code.map((instruction) => instructionOf(instruction, pattern, isGuard))));
}
