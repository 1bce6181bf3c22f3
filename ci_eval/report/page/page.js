"use strict";
// Everything from the report reaches the page through text nodes, never as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const { report } = data;
const VERDICTS = ["failed", "errored", "warned", "passed", "skipped"];
const MARKS = { failed: "✗", errored: "⚠", warned: "!", passed: "✓", skipped: "–" };
const CHANGES = { broken: "newly broken", mended: "mended", still_failing: "fails on both sides", new: "new", edited: "edited" };
const SPEAKERS = { user: "User", assistant: "Agent", thought: "Thought", tool: "Tool call" };
const PAGE = 100;
const LONGEST = 20000;

const byId = (id) => document.getElementById(id);
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value ?? null, null, 2));
const passes = (trial) => trial.verdict === "passed" || trial.verdict === "warned";
const duration = (seconds) => (seconds < 1 ? `${(seconds * 1000).toFixed(1)} ms` : `${seconds.toFixed(2)} s`);
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children.flat()) if (child || child === 0) node.append(child);
  return node;
}

function button(className, label, onClick) {
  const node = el("button", className, label);
  node.type = "button";
  node.addEventListener("click", onClick);
  return node;
}

function block(value) {
  const text = asText(value);
  const node = el("pre", "", text.slice(0, LONGEST));
  if (text.length > LONGEST) {
    node.append(button("", `Show all ${text.length.toLocaleString("en")} characters`, () => node.replaceChildren(text)));
  }
  return node;
}

function table(className, header, rows) {
  const row = (tag, cells) => el("tr", "", cells.map((cell) => el(tag, "", cell)));
  return el("table", className, header && row("th", header), rows.map((cells) => row("td", cells)));
}

// The body is built when it is first opened, which keeps a large report quick.
function fold(className, summary, build) {
  const node = el("details", className, el("summary", "", summary));
  node.addEventListener("toggle", () => node.append(el("div", className === "case" ? "body" : "", build())), { once: true });
  return node;
}

const rank = (item) => VERDICTS.indexOf(item.verdict) * 2 + (item.change === "broken" ? 0 : 1);
const rate = (item) => item.trials.filter(passes).length / (item.trials.length || 1);
const cases = [...report.cases].sort((a, b) => rank(a) - rank(b) || rate(a) - rate(b));
const ran = cases.filter((item) => item.trials.length);

function drawHeader() {
  document.title = `ci-eval: ${data.headline}`;
  const about = [report.name, report.comparison && `Compared with ${report.comparison.baseline}`];
  byId("top").append(el("div", "",
    el("h1", report.passed ? "passed" : "failed", `${report.passed ? "✓" : "✗"} ${data.headline}`),
    el("p", "muted", about.filter(Boolean).join(" · ")),
    [data.trend, ...data.notes].filter(Boolean).map((text) => el("p", "", text)),
    data.edits.map(([title, ids]) => el("p", "", el("b", "", `${title} (${ids.length}): `), ids.slice(0, 100).join(", "))),
    report.error && block(report.error),
    data.command && block(data.command),
  ));
}

function card(className, title, ...content) {
  byId("cards").append(el("div", `card ${className}`, el("h3", "", title), ...content));
}

function drawGrid() {
  const canvas = el("canvas");
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", "Each case's trials. The list below has the same results.");
  const colours = { passed: "--calm", warned: "--amber", failed: "--failed", errored: "--errored" };
  const keys = Object.entries(colours).flatMap(([verdict, colour]) => {
    const key = el("span", "key");
    key.style.background = `var(${colour})`;
    return [key, verdict];
  });
  card("wide", "Cases by trials", canvas, el("p", "muted", "A column is a case, and a square a trial.", keys));
  let caseAt = () => undefined;

  function paint() {
    const width = canvas.clientWidth;
    const size = Math.max(4, Math.min(22, Math.floor(width / ran.length)), ran.length <= 1000 ? 10 : 0);
    const columns = Math.max(1, Math.floor(width / size));
    const bands = [];
    let height = 0;
    for (let first = 0; first < ran.length; first += columns) {
      const items = ran.slice(first, first + columns);
      const depth = Math.min(20, Math.max(...items.map((item) => item.trials.length)));
      bands.push({ items, top: height });
      height += depth * size + (depth > 1 ? size / 2 : 0);
    }
    const scale = Math.min(devicePixelRatio, 16000 / height);
    Object.assign(canvas, { width: width * scale, height: height * scale });
    const pen = canvas.getContext("2d");
    pen.scale(scale, scale);
    const style = getComputedStyle(canvas);
    const fills = Object.fromEntries(Object.entries(colours).map(([name, colour]) => [name, style.getPropertyValue(colour)]));
    const side = size - (size > 6 ? 2 : 1);
    for (const { items, top } of bands) {
      items.forEach((item, x) => item.trials.slice(0, 20).forEach((trial, y) => {
        pen.fillStyle = fills[trial.verdict];
        pen.fillRect(x * size, top + y * size, side, side);
      }));
    }
    caseAt = (event) => bands.findLast((band) => band.top <= event.offsetY)?.items[Math.floor(event.offsetX / size)];
  }

  paint();
  addEventListener("resize", paint);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", paint);
  canvas.addEventListener("mousemove", (event) => (canvas.title = caseAt(event)?.id ?? ""));
  canvas.addEventListener("click", (event) => caseAt(event) && showOnly(caseAt(event)));
}

function histogram(title, values, most, label) {
  const counts = Array(20).fill(0);
  for (const value of values) counts[Math.min(19, Math.floor((value / most) * 20) || 0)] += 1;
  const tallest = Math.max(...counts);
  const plot = el("div", "histogram", counts.map((count, index) => {
    const bar = el("div");
    bar.style.height = count ? `${Math.max(4, (count / tallest) * 100)}%` : "0";
    bar.title = `${count} from ${label((most * index) / 20)} to ${label((most * (index + 1)) / 20)}`;
    return bar;
  }));
  plot.setAttribute("role", "img");
  plot.setAttribute("aria-label", `Distribution of ${title}, with a mean of ${label(mean(values))}`);
  return [plot, el("div", "axis", [label(0), `${title}: mean ${label(mean(values))}`, label(most)].map((text) => el("span", "", text)))];
}

function drawScores() {
  card("", "Checks", table("", ["Check", "Kind", "Passed", "Mean"], data.scores.slice(0, 30)),
    el("p", "muted", data.costs.map(([name, value]) => `${name}: ${value}`).join(" · ")));
  const scores = new Map();
  for (const check of ran.flatMap((item) => item.trials.flatMap((trial) => trial.checks))) {
    const title = check.label ?? check.name;
    if (!check.error) (scores.get(title) ?? scores.set(title, []).get(title)).push(check.score);
  }
  // Those with scores between 0 and 1 say the most.
  const graded = (values) => values.some((score) => score % 1);
  const shown = [...scores].sort((a, b) => graded(b[1]) - graded(a[1]) || mean(a[1]) - mean(b[1])).slice(0, 3);
  if (shown.length) card("", "Score distributions", shown.flatMap(([title, values]) => histogram(title, values, 1, (n) => n.toFixed(2))));
}

function drawTimes() {
  const times = ran.map((item) => [item.id, mean(item.trials.map((trial) => trial.run.seconds))]).sort((a, b) => b[1] - a[1]);
  const most = times[0][1];
  if (!most) return;
  const bars = times.slice(0, 5).flatMap(([id, seconds]) => {
    const bar = el("div", "bar");
    bar.style.width = `${(seconds / most) * 100}%`;
    return [el("span", "id", id), bar, el("span", "muted", duration(seconds))];
  });
  card("", "Time per case", histogram("time", times.map((pair) => pair[1]), most, duration), el("div", "bars", bars));
}

function callView(call) {
  const state = call.error !== null ? el("span", "failed", " failed") : call.pending && el("span", "warned", " pending");
  const brief = typeof call.arguments === "string" ? call.arguments : JSON.stringify(call.arguments ?? undefined) ?? "";
  const summary = [el("code", "", el("b", "", call.name), " ", brief.length > 90 ? `${brief.slice(0, 90)}…` : brief), state];
  return fold("call", summary, () => [block(call.arguments), block(`${call.error !== null ? "Error" : "Result"}: ${asText(call.error ?? call.result)}`)]);
}

function runView(title, run) {
  const said = (who, className, ...content) => el("div", `said ${className}`, el("span", "muted", who), ...content);
  const turns = (run.turns.length ? run.turns : [run]).flatMap((turn) => [
    ...turn.transcript.map((entry) => {
      const who = [SPEAKERS[entry.role], entry.agent && `(${entry.agent})`].filter(Boolean).join(" ");
      const content = entry.role === "tool" ? callView(turn.tool_calls[entry.call]) : block(entry.text ?? "");
      return said(who, entry.role === "assistant" && !entry.agent ? "agent" : "", content);
    }),
    ...turn.gaps.map((gap) => said("Not seen", "", block(gap.reason))),
    turn.status !== "completed" && said("Status", "", block(turn.status)),
    turn.error && said("Error", "failed", block(turn.error)),
    turn.log && fold("call", "What it printed", () => block(turn.log)),
    Object.keys(turn.metadata).length > 0 && fold("call", "Metadata", () => block(turn.metadata)),
  ]);
  const spent = [run.seconds && duration(run.seconds), run.usage && `${run.usage.input_tokens + run.usage.output_tokens} tokens`];
  return el("div", "card", el("h4", "", title, " ", el("span", "muted", spent.filter(Boolean).join(" · "))), turns);
}

function trialView(item, trial) {
  const rows = [...trial.checks].sort((a, b) => a.passed - b.passed).map((check) => {
    const verdict = check.passed ? "passed" : check.severity === "soft" ? "warned" : check.error ? "errored" : "failed";
    const notes = [check.turn && `turn ${check.turn}`, check.severity].filter(Boolean).join(", ");
    const name = [el("code", "", check.label ?? check.name), el("span", "muted", ` ${notes}`)];
    return [el("span", verdict, `${MARKS[verdict]} ${verdict}`), name, check.error ? "" : check.score.toFixed(2), check.message];
  });
  const before = item.before && runView(`Base branch (passed ${item.before.passes} of ${item.before.trials})`, item.before.run);
  return [table("checks", null, rows), el("div", "sides", before, runView(before ? "Here" : "Conversation", trial.run))];
}

function caseBody(item) {
  const about = el("p", "muted", [item.description, `${item.file}:${item.line}`, item.row].filter(Boolean).join(" · "));
  if (!item.trials.length) return about;
  const view = el("div", "trial");
  const choose = (index) => {
    tabs.forEach((tab, other) => tab.setAttribute("aria-pressed", other === index));
    view.replaceChildren(...trialView(item, item.trials[index]));
  };
  const tabs = item.trials.map((trial, index) => button(trial.verdict, `${MARKS[trial.verdict]} Trial ${index + 1}`, () => choose(index)));
  choose(Math.max(0, item.trials.findIndex((trial) => !passes(trial))));
  return [about, tabs.length > 1 && el("div", "", tabs), view];
}

function caseView(item) {
  const chips = [CHANGES[item.change], ...(item.tags ?? [])].filter(Boolean).map((text) => el("span", "chip", text));
  const badge = el("span", `badge ${item.verdict}`, `${MARKS[item.verdict]} ${item.verdict}`);
  return fold("case", [badge, el("b", "id", item.id), el("span", "muted", item.reason), ...chips], () => caseBody(item));
}

const chosen = new Set();
const searchable = new Map();
let matching = cases;

function words(value) {
  return value !== null && typeof value === "object" ? Object.values(value).map(words).join("\n") : String(value ?? "");
}

function textOf(item) {
  if (!searchable.has(item)) {
    const said = (run) => [run.transcript.map((entry) => entry.text), run.error, run.tool_calls.map((call) => [call.name, call.arguments]), run.turns.map(said)];
    const trials = item.trials.map((trial) => [said(trial.run), trial.checks.map((check) => check.message)]);
    searchable.set(item, words([item.id, item.reason, item.description, trials]).toLowerCase());
  }
  return searchable.get(item);
}

function showMore() {
  const list = byId("cases");
  const added = matching.slice(list.children.length, list.children.length + PAGE).map(caseView);
  list.append(...added);
  byId("more").hidden = list.children.length >= matching.length;
  return added[0];
}

function show(items) {
  matching = items;
  byId("cases").replaceChildren();
  byId("count").textContent = `${items.length.toLocaleString("en")} of ${cases.length.toLocaleString("en")}`;
  return showMore();
}

function showOnly(item) {
  byId("search").value = item.id;
  const node = show([item]);
  node.open = true;
  node.firstChild.focus();
}

function filter() {
  const query = byId("search").value.trim().toLowerCase();
  const tag = byId("tag").value;
  show(cases.filter((item) => (!chosen.size || chosen.has(item.verdict)) && (!tag || item.tags?.includes(tag)) && (!query || textOf(item).includes(query))));
}

function drawToolbar() {
  for (const verdict of VERDICTS.filter((name) => report.summary[name])) {
    const toggle = button(verdict, `${MARKS[verdict]} ${verdict} ${report.summary[verdict].toLocaleString("en")}`, () => {
      if (!chosen.delete(verdict)) chosen.add(verdict);
      toggle.setAttribute("aria-pressed", chosen.has(verdict));
      filter();
    });
    toggle.setAttribute("aria-pressed", false);
    byId("verdicts").append(toggle);
  }
  const tags = [...new Set(cases.flatMap((item) => item.tags ?? []))].sort();
  for (const tag of tags) byId("tag").append(new Option(tag, tag));
  byId("tag").hidden = !tags.length;
  byId("tag").addEventListener("change", filter);
  byId("search").addEventListener("input", filter);
  byId("more").addEventListener("click", () => showMore().firstChild.focus());
  addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target !== byId("search")) {
      event.preventDefault();
      byId("search").focus();
    }
  });
}

drawHeader();
if (ran.length) {
  drawGrid();
  drawScores();
  drawTimes();
}
drawToolbar();
const first = show(cases);
if (first && !report.passed) first.open = true;
