// What the terminal's report has, with each row leading to its code.

const BRIEF_ROWS = 10;

const section = (title, remark, ...parts) => html("section", html("h2", title, " ", html("small", remark)), parts);
const noCode = () => html("p.empty", prose(log.whyNoCode));
const swatch = (index) => html(`span.swatch.activity-${index}`);
const counted = (number) => html(`td.number${number ? "" : ".quiet"}`, count(number));
const timed = (time) => html(`td.number${time ? "" : ".quiet"}`, time ? duration(time) : "–");

const COUNT_COLUMNS = [
  ["number", "Entries", "From the interpreter"],
  ["number", "Runs", "Starts and turns. Only bridges count them without HOLLOWAY_JIT=count_runs."],
  ["number", "Exits", "Failures of a guard that has no bridge"],
];

function overviewView() {
  const warnings = log.warnings.map((text) => html("p.warning", html("b", "Warning: "), text));
  return { node: html("div.column", warnings, timeSection(), hotSection(), findingsSection()) };
}

function timeSection() {
  const { total, samples, isRough, activities, calls, unclocked, collections: [minor, major] } = log.time;
  const remarks = new Map([
    ["compiled code", calls > 0 && `${duration(calls)} in native calls`],
    ["collector", minor + major > 0 && `${count(minor)} minor, ${count(major)} major`],
  ]);
  const isShared = activities[0] != null;
  const stripe = (time, index) => time > 0 && html(`span.activity-${index}`, { "--part": time, title: ACTIVITIES[index] });
  const figure = (time, index) =>
    html("li", html("div", swatch(index), ACTIVITIES[index]),
      html("div", html("b", time == null ? "?" : share(time)), time != null && html("span.quiet", duration(time))),
      html("small", remarks.get(ACTIVITIES[index])));
  return section("Where the time went", `${duration(total)}${samples ? " of CPU time" : ""}, with ${plural(samples, "sample")}`,
    html("div.card",
      html("div.stripes", activities.map(stripe), !isShared && html("span.unknown", { "--part": unclocked })),
      html("ul.figures", { id: "split" }, activities.map(figure))),
    !isShared && html("p.quiet", `No sample says how the other ${duration(unclocked)} were shared.`),
    isShared && isRough && html("p.quiet", "With so few samples the shares are rough. Run for a second or more."));
}

function hotSection() {
  if (!log.hot.length) return section("Hot loops and functions", "", noCode());
  const hasRuns = log.hot.some((hot) => hot.runs != null);
  const row = ({ location, kind, time, bridges, entries, runs, exits }) => {
    const root = roots.find((root) => root.place.name === location && root.kind === kind);
    return html("tr",
      html("td.name", link("code", { piece: root?.number }, { class: "place" }, location), quote(root?.place)),
      html("td", kindOf(kind)), timed(time), html("td.share", bar(time / log.hot[0].time), time > 0 && share(time)),
      html("td.number", link("tree", { piece: root?.number }, { title: "Show in the tree" }, count(bridges))),
      counted(entries), hasRuns && counted(runs), counted(exits));
  };
  const pages = new Pages(html("tbody", { id: "hot" }), row, { size: BRIEF_ROWS, step: 100 }).show(log.hot);
  const [entries, runs, exits] = COUNT_COLUMNS;
  const columns = [["", "Location"], ["", "Kind"], ["number", "Time"], ["", "Share"], ["number", "Bridges"]];
  return section("Hot loops and functions", "each with its bridges",
    table([...columns, entries, hasRuns && runs, exits], pages.body), pages.later);
}

function findingsSection() {
  const dear = log.findings.filter((finding) => finding.matters);
  const size = Math.min(BRIEF_ROWS, dear.length);
  const pages = new Pages(html("ol.findings"), findingCard, { size, step: 50 });
  pages.show([...dear, ...log.findings.filter((finding) => !finding.matters)]);
  return section("Findings", "dearest first",
    !size && html("p.empty", log.findings.length ? "None costs 1% of the time." : "None."), pages.body, pages.later);
}

function findingCard({ title, cure, cost, guests, rust, place }) {
  const whole = (name) => name;
  const known = (places, name) => places.find((place) => place.name === name);
  // Without an operation of its own, it leads to the code of its location, or to the calls of its function.
  const href = place ? address("code", { piece: place[0], at: place[1] }) : address("search", { q: guests[0] ?? rust?.function });
  return html("li.card",
    html("div.cost", cost > 0 ? [html("b", share(cost)), duration(cost)] : "not measured"),
    html("div",
      html("h3", html("a", { href }, prose(title))),
      html("dl",
        guests.length > 0 && [html("dt", "Guest"), html("dd", placeLink({ name: guests[0] }, whole),
          guests.length > 1 && ` and ${count(guests.length - 1)} more`, quote(known(log.guests, guests[0])))],
        rust && [html("dt", "Rust"), html("dd", placeLink(rust, whole), " in ", html("code", rust.function),
          quote(known(log.lines, rust.name)))],
        html("dt", "Cure"), html("dd", prose(cure)))));
}

/** The text of a place, if its source was given. */
const quote = (place, pattern) => place?.text && html("div.source", { title: place.text }, marked(place.text, pattern));
