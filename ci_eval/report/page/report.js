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
  return !state.view && first && (isNarrowed || isKind(first, "failed")) ? first : undefined;
}

function draw() {
  state = readAddress();
  const filters = JSON.stringify([state.q, state.show, state.tag]);
  const isNewSearch = filters !== drawnFilters;
  if (isNewSearch) list.filter();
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
  if (isNewSearch) scrollToWhatMatters();
}

// A search's hit, or else the start of what was chosen.
function scrollToWhatMatters() {
  if (pane.getBoundingClientRect().top < 0) pane.scrollIntoView();
  scrollToHit(pane);
}

// After a jump, the keyboard goes on from what was chosen.
function reveal() {
  if (NARROW.matches && !state.case && !state.view) {
    list.focus(list.matching.indexOf(lastRead));
    return;
  }
  pane.focus({ preventScroll: true });
  scrollToWhatMatters();
}

function step(by) {
  const item = list.matching[list.matching.indexOf(current) + by];
  if (item) jump(toCase(item));
}

function toList() {
  if (NARROW.matches) jump(NO_CASE);
  else list.focus(Math.max(0, list.matching.indexOf(current)));
}

const KEYS = { "/": () => list.search.focus(), j: () => step(1), k: () => step(-1), Escape: toList };
const SEARCH_KEYS = { Enter: () => current && jump(toCase(current)), ArrowDown: () => list.focus(0) };

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.target.matches("select")) return;
  const action = (event.target === list.search ? SEARCH_KEYS : KEYS)[event.key];
  if (!action) return;
  event.preventDefault();
  action();
});
addEventListener("popstate", draw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);

document.title = `ci-eval: ${data.verdict}`;
fill(document.body, [headerView(), data.cases.length > 0 && el("div", "layout", list.node, pane)]);
draw();
