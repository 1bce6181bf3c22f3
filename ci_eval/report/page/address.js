// What the reader has chosen lives only in the address, so a link, a reload and Back all show the same thing.
const FIELDS = ["q", "show", "tag", "view", "case", "trial", "beside"];
const NO_CASE = { view: "", case: "", trial: "", beside: "" };
const keyOf = (item) => item.key ?? item.id;
let state = readAddress();

function readAddress() {
  const found = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(FIELDS.map((name) => [name, found.get(name) ?? ""]));
}

function addressOf(changes) {
  return `#${new URLSearchParams(Object.entries({ ...state, ...changes }).filter(([, value]) => value))}`;
}

function go(changes, { replace = false } = {}) {
  const address = addressOf(changes);
  history[replace || address === addressOf({}) ? "replaceState" : "pushState"](null, "", address);
  draw();
}

// Each page has its own `draw` and `reveal`.
function jump(changes) {
  go(changes);
  reveal();
}

function link(className, changes, ...children) {
  const node = withAttributes(el("a", className, children), { href: addressOf(changes) });
  node.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    jump(changes);
  });
  return node;
}

const toCase = (item, trial = "") => ({ ...NO_CASE, case: keyOf(item), trial });
