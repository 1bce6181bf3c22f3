// Puts the page together, and keeps it in step with the address.
const NARROW = matchMedia("(max-width: 860px)");
const list = new CaseList();
const pane = withAttributes(el("main"), { tabindex: -1 });
let drawnFilters;
let current;
let lastRead;

function chosenCase() {
  if (state.case) return byKey.get(state.case);
  const isNarrowed = state.q || state.show || state.tag;
  const [first] = list.matching;
  return !state.view && (isNarrowed || ["failed", "errored"].includes(first?.kinds[0])) ? first : undefined;
}

function draw() {
  state = readAddress();
  const filters = JSON.stringify([state.q, state.show, state.tag]);
  if (filters !== drawnFilters) list.filter();
  drawnFilters = filters;
  current = chosenCase();
  if (state.case || state.view) lastRead = current;
  // On a phone, the list and a case take turns.
  document.body.classList.toggle("reading", Boolean(state.case || state.view));
  const focused = pane.contains(document.activeElement) && document.activeElement;
  const missing = state.case && !current && el("p", "notice", `This report has no case ${state.case}.`);
  pane.replaceChildren();
  fill(pane, [link("back", NO_CASE, "← All cases"), missing, current ? caseView(current) : overviewView()]);
  list.select(current);
  if (focused) (document.getElementById(focused.id) ?? pane).focus({ preventScroll: true });
}

// After a jump, the start of what was chosen must be in view.
function reveal() {
  if (NARROW.matches && !state.case && !state.view) {
    (list.select(lastRead)?.firstChild ?? list.overview).focus();
    return;
  }
  if (NARROW.matches) pane.focus({ preventScroll: true });
  if (pane.getBoundingClientRect().top < 0) pane.scrollIntoView();
}

function step(by) {
  const item = list.matching[list.matching.indexOf(current) + by];
  if (!item) return;
  go(toCase(item));
  list.select(item).firstChild.focus({ preventScroll: true });
  reveal();
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const action = { "/": () => list.search.focus(), j: () => step(1), k: () => step(-1) }[event.key];
  if (!action) return;
  event.preventDefault();
  action();
});
addEventListener("popstate", draw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);

document.title = `ci-eval: ${data.verdict}`;
const skip = button("skip", "Skip the list of cases", () => pane.focus());
fill(document.body, [headerView(), data.cases.length > 0 && [skip, el("div", "layout", list.node, pane)]]);
draw();
