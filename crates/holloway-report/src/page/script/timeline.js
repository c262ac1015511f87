// Warm-up and collections against the wall clock. What falls in one column of pixels is drawn as one shape,
// so the drawing does not grow with the log.

const AXIS_WIDTH = 76;
const COLUMN_WIDTH = 4;
const MARK_LANES = [
  ["traces", ["loop", "function"]], ["methods", ["method"]], ["bridges", ["bridge"]],
  ["aborts", ["aborted"]], ["invalidated", ["invalidated"]], ["retired", ["discarded", "outgrown"]],
];

function timelineEvents() {
  const compiled = pieces.map((piece) => ({ when: piece.when, what: piece.kind, piece: piece.number, isNew: true }));
  return compiled.concat(log.marks).sort((a, b) => a.when - b.when);
}

function timelineView(parameters) {
  const end = Math.max(log.time.end, 1);
  const from = clamp(Number(parameters.get("from")) || 0, 0, end - 1);
  const to = clamp(Number(parameters.get("to")) || end, from + 1, end);
  const events = timelineEvents().filter(({ when }) => when >= from && when <= to);
  const range = (from, to) => ({ from: Math.max(0, Math.floor(from)), to: Math.min(end, Math.ceil(to)) });
  const span = to - from;
  const move = (name, start, stop) => link("timeline", range(start, stop), { class: "button", id: `go-${name}` }, name);

  const chart = html("div.card.chart");
  let drawn = 0;
  const draw = () => {
    const width = chart.clientWidth - 32;
    if (width <= AXIS_WIDTH + COLUMN_WIDTH || width === drawn) return;
    const zoom = (start, stop) => (location.hash = address("timeline", range(start, stop)));
    chart.replaceChildren(new Chart((drawn = width), from, to).draw(events, zoom));
  };
  new ResizeObserver(() => requestAnimationFrame(draw)).observe(chart);

  const pages = new Pages(html("tbody", { id: "events" }), eventRow, { size: 100, isEndless: true }).show(events);
  const step = { back: Math.min(from, span / 2), on: Math.min(end - to, span / 2) };
  const node = html("div.column",
    section("Timeline", "drag across it to zoom",
      html("div.tools",
        html("ul.legend", ACTIVITIES.map((name, index) => html("li", swatch(index), name))),
        move("Earlier", from - step.back, to - step.back), move("Later", from + step.on, to + step.on),
        move("Closer", from + span / 4, to - span / 4), move("All", 0, end)),
      chart),
    section("Events", `${count(events.length)} from ${duration(from)} to ${duration(to)}`,
      events.length > 0 && table([["number", "When"], ["", "What"], ["", "Location"], ["", "Detail"]], pages.body),
      pages.later));
  return { node, select: () => draw() };
}

function eventRow({ when, what, isNew, piece: number, location, reason }) {
  const piece = pieces[number];
  const detail = isNew ? `${size(piece.bytes)} in ${duration(sum(piece.stages, (time) => time))}` : reason;
  return html("tr",
    html("td.number", `${(when / 1e6).toFixed(4)} s`),
    html("td", isNew ? "compiled" : html("span.tag", what === "moved" ? "moved to methods" : what), " ", piece && pieceLink(piece)),
    html("td.name", placeLink(piece?.place ?? log.guests[location], (name) => name)),
    html("td.name.quiet", detail));
}

class Chart {
  constructor(width, from, to) {
    Object.assign(this, { width, from, to, top: 0, parts: [] });
    this.columns = Math.floor((width - AXIS_WIDTH) / COLUMN_WIDTH);
    this.each = (to - from) / this.columns;
  }

  x(when) {
    return AXIS_WIDTH + ((when - this.from) / this.each) * COLUMN_WIDTH;
  }

  column(when) {
    return clamp(Math.floor((when - this.from) / this.each), 0, this.columns - 1);
  }

  /** The items within the range, by column. */
  gather(items, when) {
    const shown = items.filter((item) => when(item) >= this.from && when(item) <= this.to);
    return [...Map.groupBy(shown, (item) => this.column(when(item)))];
  }

  draw(events, zoom) {
    this.activity();
    this.marks(events);
    const collections = this.gather(log.collections, ([when]) => when);
    this.pauses(collections);
    this.heap(collections);
    const bottom = this.top + 4;
    const grid = this.ticks(bottom);
    const picture = svg("svg", { width: this.width, height: bottom + 40, role: "img", "aria-label": "The timeline" },
      grid, this.parts,
      svg("text.axis", { x: (AXIS_WIDTH + this.width) / 2, y: bottom + 36, "text-anchor": "middle" },
        "wall-clock time since the log began"));
    this.dragToZoom(picture, bottom, zoom);
    return picture;
  }

  /** Starts a band under a title, with labels for its top and its floor. Gives the floor. */
  band(title, height, high, low) {
    const top = this.top + 28;
    this.parts.push(svg("text.title", { x: 0, y: top - 10 }, title));
    this.top = top + height + 8;
    if (high) {
      this.label(top + 9, high);
      this.label(top + height, low);
      this.parts.push(svg("path.floor", { d: `M${AXIS_WIDTH} ${top + height}H${this.x(this.to)}` }));
    }
    return top + height;
  }

  label(y, text) {
    this.parts.push(svg("text.axis", { x: AXIS_WIDTH - 8, y, "text-anchor": "end" }, text));
  }

  nothing(title, text) {
    this.parts.push(svg("text.axis", { x: AXIS_WIDTH, y: this.band(title, 14) - 2 }, text));
  }

  rect(tag, column, floor, height, title) {
    const box = { x: AXIS_WIDTH + column * COLUMN_WIDTH, y: floor - height, width: COLUMN_WIDTH - 1, height };
    this.parts.push(svg(`rect.${tag}`, box, svg("title", title)));
  }

  activity() {
    const title = "Share of CPU time (blank if not sampled)";
    if (!log.activity.length) return this.nothing("Activity", "The log has no samples.");
    const columns = Array.from({ length: this.columns }, () => ({ total: 0, times: ACTIVITIES.map(() => 0) }));
    for (const [start, stop, total, times] of log.activity.filter(([start, stop]) => stop > this.from && start < this.to)) {
      for (let column = this.column(start); column <= this.column(stop); column++) {
        const left = this.from + column * this.each;
        const part = Math.max(0, Math.min(stop, left + this.each) - Math.max(start, left)) / Math.max(stop - start, 1);
        columns[column].total += Math.max(total, sum(times, (time) => time)) * part;
        times.forEach((time, index) => (columns[column].times[index] += time * part));
      }
    }
    const height = 150;
    const floors = Array(this.columns).fill(this.band(title, height, "100%", "0%"));
    // Compiled code is at the bottom, so that its edge is the curve of the warm-up.
    for (const index of [3, 4, 0, 1, 2, 5, 6]) {
      const shapes = columns.map(({ total, times }, column) => {
        const [tall, floor] = [(height * times[index]) / total || 0, floors[column]];
        floors[column] -= tall;
        return tall ? `M${AXIS_WIDTH + column * COLUMN_WIDTH} ${floor}v${-tall}h${COLUMN_WIDTH}v${tall}z` : "";
      });
      this.parts.push(svg(`path.area.activity-${index}`, { d: shapes.join("") }, svg("title", ACTIVITIES[index])));
    }
  }

  marks(events) {
    const height = 20;
    let floor = this.band("Code made and lost (taller is more)", height * MARK_LANES.length) - height * MARK_LANES.length;
    for (const [name, kinds] of MARK_LANES) {
      floor += height;
      this.label(floor - 3, name);
      this.parts.push(svg("path.floor", { d: `M${AXIS_WIDTH} ${floor}H${this.x(this.to)}` }));
      const columns = this.gather(events.filter(({ what }) => kinds.includes(what)), ({ when }) => when);
      const tallest = Math.max(3, most(columns, ([, here]) => here.length));
      for (const [column, here] of columns) {
        const place = pieces[here[0].piece]?.place ?? log.guests[here[0].location];
        const title = `${here[0].what}: ${place.name}${here.length > 1 ? `, and ${count(here.length - 1)} more` : ""}`;
        this.rect(`mark.${kinds[0]}`, column, floor, 5 + (12 * here.length) / tallest, title);
      }
    }
  }

  pauses(columns) {
    if (!columns.length) return this.nothing("Collections", "None in this range.");
    const total = (here, field) => sum(here, (collection) => collection[field]);
    const longest = most(columns, ([, here]) => total(here, 4));
    const floor = this.band("Collector's pauses (red if major)", 56, duration(longest), "0");
    for (const [column, here] of columns) {
      const [minor, major, pause] = [2, 3, 4].map((field) => total(here, field));
      const tall = Math.max(1, (56 * pause) / longest || 0);
      this.rect(major ? "pause.major" : "pause", column, floor, tall, `${minor} minor, ${major} major: ${duration(pause)}`);
    }
  }

  heap(columns) {
    if (!columns.length) return;
    // Each JIT has its own line, through its last collection in each column.
    const points = columns.sort(([a], [b]) => a - b).flatMap(([, here]) => [...new Map(here.map((it) => [it[1], it])).values()]);
    const largest = Math.max(1, most(points, (it) => it[5]));
    const floor = this.band("Heap in use after a collection", 72, size(largest), "0");
    const lines = [...Map.groupBy(points, (it) => it[1]).values()].map((line) =>
      `M${line.map(([when, , , , , used]) => `${this.x(when)} ${floor - (72 * used) / largest}`).join("L")}h0`);
    this.parts.push(svg("path.heap", { d: lines.join("") }));
  }

  ticks(bottom) {
    const rough = (this.to - this.from) / Math.max(2, this.width / 130);
    const power = 10 ** Math.floor(Math.log10(Math.max(rough, 1)));
    const step = power * [1, 2, 5, 10].find((factor) => power * factor >= rough);
    const digits = Math.max(0, 6 - Math.floor(Math.log10(step)));
    const first = Math.ceil(this.from / step);
    return Array.from({ length: Math.floor(this.to / step) - first + 1 }, (_, index) => {
      const when = (first + index) * step;
      return [
        svg("path.grid", { d: `M${this.x(when)} 28V${bottom}` }),
        svg("text.axis", { x: this.x(when), y: bottom + 15, "text-anchor": "middle" }, `${(when / 1e6).toFixed(digits)} s`),
      ];
    });
  }

  dragToZoom(picture, bottom, zoom) {
    const shade = picture.appendChild(svg("rect.shade", { y: 24, height: bottom - 24, width: 0 }));
    const at = (event) => clamp(event.clientX - picture.getBoundingClientRect().left, AXIS_WIDTH, this.x(this.to));
    const when = (x) => this.from + ((x - AXIS_WIDTH) / COLUMN_WIDTH) * this.each;
    let start = null;
    picture.onpointerdown = (event) => {
      start = at(event);
      picture.setPointerCapture(event.pointerId);
    };
    picture.onpointermove = (event) => {
      if (start == null) return;
      shade.setAttribute("x", Math.min(start, at(event)));
      shade.setAttribute("width", Math.abs(start - at(event)));
    };
    picture.onpointerup = (event) => {
      const [left, right] = [start ?? at(event), at(event)].sort((a, b) => a - b);
      if (right - left > COLUMN_WIDTH) zoom(when(left), when(right));
    };
    picture.onlostpointercapture = () => {
      start = null;
      shade.setAttribute("width", 0);
    };
  }
}
