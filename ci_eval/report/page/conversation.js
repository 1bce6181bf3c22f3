// The events of one trial.
const SPEAKERS = { user: "User", assistant: "Agent", thought: "Thought", gap: "Not seen", status: "Ended as", error: "Error" };
const FOLDED = { log: "What it printed", metadata: "Metadata" };
const OUTCOMES = { result: "Result", error: "Error", pending: "Pending", unknown: "Result" };
const LONGEST = 3000;
const MOST_MARKS = 200;

function marked(text) {
  if (!holdsQuery(text)) return text;
  const pattern = new RegExp(query().replace(/[.*+?^${}()|[\]\\]/g, "\\$&"), "gi");
  const parts = [];
  let end = 0;
  for (const match of text.matchAll(pattern)) {
    if (parts.length > MOST_MARKS * 2) break;
    parts.push(text.slice(end, match.index), el("mark", "", match[0]));
    end = match.index + match[0].length;
  }
  return [parts, text.slice(end)];
}

function textView(tag, text) {
  if (text.length <= LONGEST) return el(tag, "text", marked(text));
  const label = `Show all ${grouped(text.length)} characters`;
  const [holder, toggle] = expandable(el(tag, "text"), label, (isWhole) => marked(isWhole ? text : `${text.slice(0, LONGEST)}…`));
  if (holdsQuery(text.slice(LONGEST - query().length))) toggle.click();
  return [holder, toggle];
}

const valueView = (text) => textView("pre", indented(text));
const foldedValue = (title, text, isOpen) => fold("aside", title, () => valueView(text), isOpen || holdsQuery(text));
const agentChip = (event) => event.agent && el("span", "chip", event.agent === "model" ? "kept to itself" : `sub-agent ${event.agent}`);

function callView({ name, text = "", outcome: [kind, result], ...event }) {
  const summary = [
    el("span", "line", agentChip(event), el("b", "", marked(name)), " ", text.slice(0, 300)),
    el("span", `line outcome-${kind}`, kind === "error" ? "✗ " : "→ ", result.slice(0, 300) || "(empty)"),
  ];
  const body = () => [
    el("div", "label", "Arguments"),
    text ? valueView(text) : el("p", "muted", "They were not recorded."),
    el("div", "label", OUTCOMES[kind]),
    kind === "result" || kind === "error" ? valueView(result || "(empty)") : el("p", "muted", result),
  ];
  return fold(`event call${event.agent ? " sub" : ""}`, summary, body, holdsQuery(text, result));
}

function eventView(event) {
  if (event.kind === "tool") return callView(event);
  if (event.kind in FOLDED) return foldedValue(FOLDED[event.kind], event.text);
  const who = el("div", "label", SPEAKERS[event.kind], agentChip(event));
  return el("div", `event said ${event.kind}${event.agent ? " sub" : ""}`, who, textView("div", event.text ?? ""));
}

function turnsOf(content) {
  const turns = [];
  for (const event of content?.events ?? []) (turns[event.turn - 1] ??= []).push(event);
  return turns;
}

function checkView(check) {
  const mark = withAttributes(el("span", `mark ${check.verdict}`, MARKS[check.verdict]), { role: "img", "aria-label": check.verdict });
  const title = el("div", "", el("code", "", marked(check.title)), check.score && el("span", "muted", ` ${check.score}`));
  return el("div", "check", mark, el("div", "", title, check.message && textView("div", check.message)));
}

function checksView(checks) {
  const passed = checks.filter((check) => check.verdict === "passed");
  const missed = checks.filter((check) => check.verdict !== "passed");
  if (checks.length <= 4 || !passed.length) return checks.map(checkView);
  const isSought = passed.some((check) => holdsQuery(check.title, check.message));
  return [missed.map(checkView), fold("aside", `${counted(passed.length, "check")} passed`, () => passed.map(checkView), isSought)];
}

function changeView([path, before, after]) {
  const side = (className, sign, text) => text !== null && el("div", className, el("span", "sign", sign), el("div", "", valueView(text)));
  return el("div", "change", el("code", "", marked(path)), side("removed", "−", before), side("added", "+", after));
}

function worldView(content) {
  const changes = content?.changes;
  return [
    changes && (changes.length ? firstOf(changes, 20, (shown) => shown.map(changeView)) : el("p", "muted", "Nothing changed.")),
    content?.state && foldedValue("The state afterwards", content.state),
  ].filter(Boolean);
}
