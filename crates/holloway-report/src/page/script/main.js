// Shows the view that the URL's fragment names, so that Back works and a selection can be shared.
//
// A view gives its `node`, and perhaps `select`, which is called once that is in the document, and `keys`.

/** Each view, and the parameters for which it must be made anew. */
const VIEWS = new Map([
  ["overview", [overviewView, []]],
  ["timeline", [timelineView, ["from", "to"]]],
  ["tree", [treeView, []]],
  ["code", [codeView, ["piece", "q"]]],
  ["search", [searchView, ["q"]]],
]);

const main = document.querySelector("main");
const queryBox = document.getElementById("query");
/** The last of each view, with how far it was scrolled. */
const kept = new Map();
let shown = null;

function route() {
  const [, asked, query] = /^#?([^?]*)\??(.*)$/s.exec(location.hash);
  const [name, parameters] = [VIEWS.has(asked) ? asked : "overview", new URLSearchParams(query)];
  if (document.readyState === "loading" && (name === "code" || name === "search")) {
    shown = null;
    main.replaceChildren(html("p.empty", "Loading the code…"));
    return document.addEventListener("DOMContentLoaded", route);
  }
  const [makeView, needs] = VIEWS.get(name);
  const key = JSON.stringify(needs.map((need) => parameters.get(need)));
  if (kept.get(name)?.key !== key) kept.set(name, { key, scroll: 0, ...makeView(parameters) });
  const view = kept.get(name);
  if (view !== shown) {
    if (shown) shown.scroll = scrollY;
    const focused = document.activeElement;
    main.replaceChildren(view.node);
    if (!focused.isConnected) (document.getElementById(focused.id) ?? main).focus({ preventScroll: true });
    scrollTo(0, view.scroll);
    shown = view;
  }
  view.select?.(parameters);

  const tab = document.querySelector(`nav a[href^="#${name}"]`);
  choose(document.querySelector("nav"), tab);
  // A tab returns to what it last showed.
  tab?.setAttribute("href", address(name, Object.fromEntries(parameters)));
  if (queryBox.value.trim() !== parameters.get("q")) queryBox.value = parameters.get("q") ?? "";
}

// Typing is one step of the history, however many letters it has.
queryBox.addEventListener("input", () => {
  const how = location.hash.startsWith("#search") ? "replaceState" : "pushState";
  history[how](null, "", address("search", { q: queryBox.value.trim() }));
  route();
});

function focusQuery() {
  queryBox.focus();
  queryBox.select();
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const action = event.target === queryBox
    ? event.key === "Enter" && (() => main.querySelector(".results a")?.focus())
    : event.key === "/" ? focusQuery : shown?.keys?.get(event.key);
  if (!action) return;
  event.preventDefault();
  action();
});

history.scrollRestoration = "manual";
addEventListener("hashchange", route);
document.title = `${log.title} · Holloway report`;
document.getElementById("title").textContent = log.title;
route();
