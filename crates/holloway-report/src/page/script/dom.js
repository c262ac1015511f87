// Making elements, links and figures. A string always becomes a text node, never markup.

/** `tag` is a name and its classes, as in "td.number". Parts are attributes, children, lists of those, or nothing. */
function make(namespace, tag, parts) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElementNS(namespace, name);
  element.classList.add(...classes.filter(Boolean));
  for (const part of parts.flat(Infinity)) {
    if (part instanceof Node || typeof part === "string") element.append(part);
    else if (part) Object.entries(part).forEach(([key, value]) => set(element, key, value));
  }
  return element;
}

function set(element, key, value) {
  if (typeof value === "function") element.addEventListener(key, value);
  // The policy allows no `style` attribute.
  else if (key.startsWith("--")) element.style.setProperty(key, value);
  else if (value != null) element.setAttribute(key, value);
}

const html = (tag, ...parts) => make("http://www.w3.org/1999/xhtml", tag, parts);
const svg = (tag, ...parts) => make("http://www.w3.org/2000/svg", tag, parts);
const button = (label, click, ...parts) => html("button", { type: "button", click }, label, parts);

/** The fragment that selects a view. */
function address(view, parameters = {}) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value != null)));
  return `#${view}${query && "?"}${query}`;
}

const link = (view, parameters, ...parts) => html("a", { href: address(view, parameters) }, parts);

/** Text of the report's own, in which backticks mark code. */
const prose = (text) => text.split("`").map((part, index) => (index % 2 ? html("code", part) : part));

const NUMBERS = new Intl.NumberFormat("en");
const count = (number) => (number == null ? "" : NUMBERS.format(number));
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
const most = (items, of) => items.reduce((best, item) => Math.max(best, of(item)), 0);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

function duration(us) {
  if (us > 0 && us < 100) return `${Math.round(us)} µs`;
  if (us < 999_500) return `${(us / 1e3).toFixed(us < 9950 ? 1 : 0)} ms`;
  return `${(us / 1e6).toFixed(2)} s`;
}

function size(bytes) {
  const power = clamp(Math.floor(Math.log2(bytes) / 10), 0, 3);
  return `${Number((bytes / 1024 ** power).toPrecision(power ? 3 : 4))} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

const bar = (fraction) => html("span.bar", { "--part": clamp(fraction || 0, 0, 1) });

/** A table whose columns are `[class, heading, explanation]`. It scrolls by itself in a narrow window. */
function table(columns, body) {
  const heads = columns.filter(Boolean).map(([kind, name, title]) => html(`th.${kind}`, { title }, name));
  return html("div.scrolls", html("table", html("thead", html("tr", heads)), body));
}

/** Rows of a long list, of which only a stretch is in the document. */
class Pages {
  /** With `isEndless`, the next page comes when the last is scrolled to. */
  constructor(body, render, { size, step = size, isEndless = false }) {
    Object.assign(this, { body, render, size, step });
    this.earlier = button("", () => this.#grow(-1), { class: "more" });
    this.later = button("", () => this.#grow(1), { class: "more" });
    if (isEndless) {
      const grow = (seen) => seen.at(-1).isIntersecting && this.#grow(1);
      new IntersectionObserver(grow, { rootMargin: "600px" }).observe(this.later);
    }
  }

  /** Starts again, with the stretch around one index. */
  show(items, around = 0) {
    this.items = items;
    this.from = around < this.size * 0.75 ? 0 : around - Math.floor(this.size / 2);
    this.to = Math.min(items.length, this.from + this.size);
    this.body.replaceChildren(...this.#rows(this.from, this.to));
    this.#label();
    return this;
  }

  /** The row of an item, which is made if need be. */
  row(index) {
    if (index < this.from || index >= this.to) this.show(this.items, index);
    return this.body.children[index - this.from];
  }

  #rows(from, to) {
    return this.items.slice(from, to).map((item, index) => this.render(item, from + index));
  }

  #grow(direction) {
    const { from, to } = this;
    if (direction < 0) this.body.prepend(...this.#rows((this.from = Math.max(0, from - this.step)), from));
    else this.body.append(...this.#rows(to, (this.to = Math.min(this.items.length, to + this.step))));
    this.#label();
  }

  #label() {
    const left = this.items.length - this.to;
    Object.assign(this.earlier, { hidden: !this.from, textContent: `Show earlier (${count(this.from)})` });
    Object.assign(this.later, { hidden: !left, textContent: `Show more (${count(left)})` });
  }
}

/** Makes one element the selected one among those under `parent`. */
function choose(parent, element) {
  parent.querySelector("[aria-current]")?.removeAttribute("aria-current");
  element?.setAttribute("aria-current", "true");
}

/** Scrolls to an element, unless it is well in view. */
function reveal(element) {
  const { top, bottom } = element.getBoundingClientRect();
  if (top < 120 || bottom > innerHeight - 60) scrollBy(0, top - innerHeight / 3);
}
