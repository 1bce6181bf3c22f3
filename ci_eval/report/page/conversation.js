// The events and checks of one trial. Where one differs from the trial beside it, `other` is its counterpart there, or says which trial it is `absentFrom`.
const SPEAKERS = { user: "User", assistant: "Agent", thought: "Thought", input: "The case's input", status: "Ended as", error: "Error" };
const ROLES = new Map(Object.entries({ user: "User", assistant: "Agent", system: "System", developer: "Developer", tool: "Tool result" }));
const FOLDED = { log: "What it printed", metadata: "Metadata" };
const OUTCOMES = { result: "Result", error: "Error", pending: "Pending", unknown: "Result" };
const LONGEST = 3000;
const LONGEST_LINE = 300;
const MOST_HISTORY = 8;

function textView(tag, text, other) {
  if (text.length <= LONGEST) return el(tag, "text", contrasted(text, other));
  const start = text.slice(0, LONGEST);
  const build = (isWhole) => (isWhole ? contrasted(text, other) : [contrasted(start, other?.slice(0, LONGEST)), "…"]);
  const hidesWhatMatters = termsIn(text).length > termsIn(start).length || (other !== text && other?.startsWith(start));
  return expandable(el(tag, "text"), `Show all ${grouped(text.length)} characters`, build, Boolean(hidesWhatMatters));
}

const valueView = (text, other) => textView("pre", indented(text), other && indented(other));
const foldedValue = (title, text, isOpen) => fold("aside", title, () => valueView(text), isOpen || isSought(text));
const agentChip = (event) => event.agent && el("span", "chip", event.agent === "model" ? "kept to itself" : `sub-agent ${event.agent}`);
const differenceChip = (other, words) => other && (other.absentFrom || words) && el("span", "chip difference", other.absentFrom ? `not in ${other.absentFrom}` : words);
const classesOf = (event, other) => `event${event.agent ? " sub" : ""}${other ? " differs" : ""}`;

// One line of a text, from a little before where it first differs from the other.
function lineView(text, other = text) {
  let shared = 0;
  while (text !== other && text[shared] === other[shared]) shared++;
  const from = shared > 80 ? shared - 40 : 0;
  const [mine, theirs] = [text, other].map((each) => each.slice(from, from + LONGEST_LINE));
  return [from > 0 && "…", isSought(mine) ? mine : contrasted(mine, theirs)];
}

function callView(call, other) {
  const { name, text = "", outcome, result = "" } = call;
  const [otherText, otherResult] = other && !other.absentFrom ? [other.text ?? "", other.result ?? ""] : [];
  const difference = differenceChip(other, otherText !== text ? "other arguments" : otherResult !== result || other.outcome !== outcome ? "other result" : "other order");
  const summary = [
    el("span", "line", difference, agentChip(call), el("b", "", marked(name)), " ", lineView(text, otherText)),
    el("span", `line outcome-${outcome}`, outcome === "error" ? "✗ " : "→ ", result ? lineView(result, otherResult) : "(empty)"),
  ];
  const body = () => [
    el("div", "label", "Arguments"),
    text ? valueView(text, otherText) : el("p", "muted", "They were not recorded."),
    el("div", "label", OUTCOMES[outcome]),
    outcome === "result" || outcome === "error" ? valueView(result || "(empty)", otherResult) : el("p", "muted", result),
  ];
  return fold(`${classesOf(call, other)} call`, summary, body, isSought(text, result));
}

function eventView(event, other) {
  if (event.kind === "tool") return callView(event, other);
  if (event.kind in FOLDED) return foldedValue(FOLDED[event.kind], event.text);
  const speaker = event.kind === "history" ? (ROLES.get(event.name) ?? event.name) : SPEAKERS[event.kind];
  const who = el("div", "label", speaker, agentChip(event), differenceChip(other));
  return el("div", `${classesOf(event, other)} said ${event.kind}`, who, textView("div", event.text ?? "", other?.text));
}

function eventsView(events, others) {
  const view = (event) => eventView(event, others.get(event));
  const history = events.filter((event) => event.kind === "history");
  const isOpen = history.length <= MOST_HISTORY || isSought(history);
  return [
    history.length > 0 && fold("aside", `It starts from a history of ${counted(history.length, "message")}`, () => history.map(view), isOpen),
    events.filter((event) => event.kind !== "history").map(view),
  ];
}

// A message that sets what was expected against what came.
function messageView(message) {
  const parts = /^(Expected exact output |Expected output to start with )("(?:[^"\\]|\\.)*")(,? but received )("(?:[^"\\]|\\.)*")([^]*)$/.exec(message);
  if (!parts) return textView("div", message);
  const [, opening, expected, joint, received, rest] = parts;
  const quoted = (text, other) => el("span", "quoted", contrasted(text, other));
  return el("div", "text", marked(opening), quoted(expected, received), marked(joint.replace(/^,? /, "")), quoted(received, expected), marked(rest.replace(/^\. /, "")));
}

function rubricView({ criteria, reference }) {
  const part = (title, text) => text && [el("div", "label", title), textView("div", text)];
  return el("div", "rubric", part("Criteria", criteria), part("Reference", reference));
}

function checkView(check) {
  const title = el("div", "", el("code", "", marked(check.title)), check.score && el("span", "muted", ` ${check.score}`));
  return el("div", "check", verdictMark(check.verdict), el("div", "", title, check.message && messageView(check.message), check.rubrics?.map(rubricView)));
}

function checksView(checks) {
  const passed = checks.filter((check) => check.verdict === "passed");
  const missed = checks.filter((check) => check.verdict !== "passed");
  if (checks.length <= 4 || !passed.length) return checks.map(checkView);
  return [missed.map(checkView), fold("aside", `${counted(passed.length, "check")} passed`, () => passed.map(checkView), isSought(passed))];
}
