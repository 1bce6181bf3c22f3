// Several runs, side by side.
function rowsView(first, rows) {
  const cell = ({ text, tone, bar }) => [el(tone ? "b" : "span", tone, text), bar !== undefined && meter(bar)];
  return table("", [first, ...data.names], rows.map((row) => [el(row.quoted ? "code" : "span", "", row.title), ...row.cells.map(cell)]));
}

// It scrolls sideways on a phone, so the keyboard must be able to reach it.
const scrolling = (title, content) => withAttributes(card("", title, content), { tabindex: 0, "aria-label": title });

document.title = `ci-eval: ${data.headline}`;
fill(document.body, [
  el("header", "",
    el("h1", "", data.headline),
    el("p", "muted", data.explanation),
    data.cautions.map(([name, text]) => el("p", "notice", el("b", "", `${name}: `), text))),
  el("main", "compared",
    scrolling("Figures", rowsView("", data.figures)),
    scrolling(data.cases_title, data.cases.length > 0 && firstOf(data.cases, 200, (rows) => rowsView("Case", rows)))),
]);
