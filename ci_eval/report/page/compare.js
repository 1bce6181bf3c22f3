// Several runs, side by side. A case's id leads to a trial of it from each run.
const MOST_ROWS = 200;
const pane = withAttributes(el("main", "compared"), { tabindex: -1 });
const byKey = new Map(data.cases.map((item) => [keyOf(item), item]));
const links = new Map();
let lastRead;

function rowsView(first, rows, titleView) {
  const cell = ({ text, tone, bar }) => [el(tone ? "b" : "span", tone, text), bar !== undefined && meter(bar)];
  const names = data.names.map((name) => withAttributes(el("span", "name", name), { title: name }));
  return table("", [first, ...names], rows.map((row) => [titleView(row), ...row.cells.map(cell)]));
}

function caseLink(item) {
  links.set(item, link("id", toCase(item), item.id));
  return links.get(item);
}

const tables = [
  card("", "Figures", rowsView("", data.figures, (row) => el(row.quoted ? "code" : "span", "", row.title))),
  card("", data.casesTitle, data.cases.length > 0 && firstOf(data.cases, MOST_ROWS, (rows) => rowsView("Case", rows, caseLink))),
];

function draw() {
  state = readAddress();
  const item = byKey.get(state.case);
  lastRead = item ?? lastRead;
  document.body.classList.toggle("reading", Boolean(item));
  pane.replaceChildren();
  if (item) fill(pane, [link("back", NO_CASE, "← All cases"), el("div", "title", el("h2", "id", item.id)), trialsView(item.trials)]);
  else fill(pane, [state.case && el("p", "notice", `The runs do not differ on a case ${state.case}.`), tables]);
}

function reveal() {
  if (state.case) scrollTo(0, 0);
  const stop = (!state.case && links.get(lastRead)) || pane;
  stop.focus({ preventScroll: true });
  if (stop !== pane) stop.scrollIntoView({ block: "center" });
}

addEventListener("popstate", draw);
addEventListener("keydown", (event) => event.key === "Escape" && state.case && jump(NO_CASE));
document.title = `ci-eval: ${data.headline}`;
fill(document.body, [
  el("header", "",
    el("h1", "", data.headline),
    data.lead && el("p", "details", data.lead),
    el("p", "muted", data.explanation),
    data.cautions.map(([name, text]) => el("p", "notice", el("b", "", `${name}: `), text))),
  pane,
]);
draw();
