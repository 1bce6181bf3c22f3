// The run as a whole.
function caseLink(id) {
  return byKey.has(id) ? link("id", toCase(byKey.get(id)), id) : el("span", "id", id);
}

const idList = (ids) => firstOf(ids, 12, (shown) => el("p", "", shown.map((id, index) => [index > 0 && ", ", caseLink(id)])));

function headerView() {
  const edits = data.edits.map(([title, ids]) => `${title}: ${grouped(ids.length)}`).join(" · ");
  return el("header", `tone-${data.tone}`,
    el("h1", data.tone, `${MARKS[data.tone]} ${data.verdict}`),
    data.details && el("p", "details", data.details),
    el("p", "muted", [...data.about, edits].filter(Boolean).join(" · ")),
    [...data.notes, data.leftOut].map((text) => text && el("p", "notice", text)),
    data.error && el("pre", "text", data.error),
  );
}

function figuresView() {
  return el("dl", "figures", data.figures.map(([name, value]) => el("div", "", el("dt", "", name), el("dd", "", value))));
}

function gridCard() {
  const ran = data.cases.filter((item) => item.opens);
  const keys = ["passed", "warned", "failed", "errored"].map((verdict) => el("span", "key", el("span", `square fill-${verdict}`), verdict));
  return ran.length > 0 && card("wide", "Every trial", trialGrid(ran), el("p", "muted", "A square is a trial, and those of a case stand in a column. ", keys));
}

function historyCard() {
  const charts = [historyChart(data.history, "rate", "Pass rate"), historyChart(data.history, "cost", "Cost per trial")];
  const note = data.history.slice(1).some((point) => !point.sameCases)
    && el("p", "muted", "A dot covers all the cases of its run. A solid line joins runs of the same cases, and a dashed one covers only those that both had.");
  return data.history.length > 1 && card("wide", "History of the baseline", el("div", "charts", charts), note);
}

function checksCard() {
  const isScored = data.scores.some((score) => score.mean);
  const row = (score) => [
    [el("code", "", score.title), " ", el("span", "muted", score.severity)],
    el("span", !score.missed ? "" : score.severity === "gate" && data.tone === "failed" ? "failed" : "warned", score.passed),
    ...(isScored ? [[score.mean, score.bins.length > 0 && histogram(score.bins)]] : []),
  ];
  const header = ["Check", "Passed", ...(isScored ? ["Mean score"] : [])];
  const missesFirst = [...data.scores].sort((a, b) => b.missed - a.missed);
  return data.scores.length > 0 && card("wide", "Checks", firstOf(missesFirst, 30, (shown) => table("scores", header, shown.map(row))));
}

function askedAgainCard() {
  const causes = data.askedAgain.map((cause) => [el("p", "", el("b", "", `${cause.cases}: `), cause.sentence), cause.diff && diffView(cause.diff), idList(cause.ids)]);
  return causes.length > 0 && card("wide asked-again", "Why the model was asked again", causes, data.otherReasons && el("p", "muted", data.otherReasons));
}

function editsCard() {
  const edits = [...data.edits, ...data.caseEdits].map(([title, ids]) => [el("div", "label", `${title} (${grouped(ids.length)})`), idList(ids)]);
  return edits.length > 0 && card("wide edits", "Changes to the suite", edits);
}

function targetsCard() {
  const settings = (rows) => table("settings", null, rows.map(([name, value]) => [el("code", "muted", name), textView("pre", value)]));
  return data.targets.length > 0 && card("targets", "What ran", data.targets.map(([file, rows]) => [el("div", "label", file), settings(rows)]));
}

function slowestCard() {
  const rows = data.slowest.map(([id, share, time]) => [caseLink(id), meter(share), time]);
  return rows.length > 0 && card("", "Slowest cases", table("slowest", null, rows));
}

function overviewView() {
  const rerun = data.rerun && card("wide rerun", data.rerun.advice, el("pre", "text", data.rerun.command));
  return [
    el("div", "title", el("h2", "", "Overview")),
    figuresView(),
    el("div", "cards", causesCard(), differencesCard(), gridCard(), historyCard(), askedAgainCard(), editsCard(), untestedCard(), checksCard(), targetsCard(), slowestCard(), rerun),
  ];
}
