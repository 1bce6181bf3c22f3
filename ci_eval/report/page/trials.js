// Trials side by side. Each is a `title`, a `verdict`, a line `about` it and, if the page had room, its `content`.
function trialHead({ title, verdict, about, content }) {
  const gaps = content?.gaps;
  return [
    el("h3", "", title, el("span", verdict, ` ${MARKS[verdict]} ${verdict}`)),
    about && el("p", "muted", about),
    !content && el("p", "notice", "This trial was left out to keep the page small. The JSON report has it."),
    content?.isOutline && el("p", "notice", "This is an outline: the first misses, and the start of the first and last message. The JSON report has the whole trial."),
    content && checksView(content.checks),
    content?.frames && [el("div", "label", "Raised at"), textView("pre", content.frames)],
    gaps && fold("aside gaps", `What could not be seen (${gaps.length})`, () => gaps.map((text) => textView("p", text)), isSought(gaps)),
  ];
}

// Its events and changes by turn. A change whose turn is not known has the index 0.
function turnsOf(content) {
  const turns = [];
  const at = (turn) => (turns[turn ?? 0] ??= { events: [], changes: [] });
  for (const event of content?.events ?? []) at(event.turn).events.push(event);
  for (const change of content?.changes ?? []) at(change.turn).changes.push(change);
  return turns;
}

// Half a trial would differ everywhere.
const isWhole = ({ content }) => Boolean(content) && !content.isOutline;
const hasPassed = ({ verdict }) => verdict === "passed" || verdict === "warned";

// Each trial is set against one that ended the other way, if there is one.
function differencesOf(trials, turns) {
  const found = new Map();
  trials.forEach((trial, side) => {
    const others = trials.filter((other) => other !== trial && isWhole(other));
    const rival = others.find((other) => hasPassed(other) !== hasPassed(trial)) ?? others[0];
    if (!rival || !isWhole(trial)) return;
    const add = (pairs) => pairs.forEach((other, item) => found.set(item, other ?? { absentFrom: rival.title }));
    turns[side].forEach((turn, number) => {
      const both = [turn, turns[trials.indexOf(rival)][number] ?? { events: [], changes: [] }];
      add(counterparts(...both.map(({ events }) => events.filter((event) => !(event.kind in FOLDED))), (event) => `${event.kind} ${event.name}`));
      add(counterparts(...both.map(({ changes }) => changes.filter((change) => change.kind !== "ignored")), (change) => change.path));
    });
  });
  return found;
}

// Wording differs between almost any two trials, so a call is the better place to start.
function firstDifferenceView(rows) {
  const first = (selector) => rows.map((row) => row.querySelector(selector)).find(Boolean);
  const [call, change, words] = [".call.differs", ".change .difference", ".said.differs"].map(first);
  const node = call ?? change ?? words;
  if (!node) return el("p", "muted first-difference", "They said and did the same.");
  const what = call ? "call" : change ? "change of state" : "message";
  return el("p", "first-difference", button("more", `Go to the first ${what} that differs`, () => {
    const stop = call?.firstChild ?? withAttributes(node, { tabindex: -1 });
    stop.focus({ preventScroll: true });
    stop.scrollIntoView({ block: "center" });
  }));
}

// Each turn is a row, so that the trials stay level with each other.
function trialsView(trials) {
  const turns = trials.map(({ content }) => turnsOf(content));
  const others = differencesOf(trials, turns);
  const heading = (title, side) => el("h4", "divider", title, trials[1] && el("span", "whose", trials[side].title));
  const row = (title, cells) => el("div", "sides", cells.map((cell, side) => el("div", "side", cell && [heading(title, side), cell])));
  const turnView = (turn) => turn && [eventsView(turn.events, others), changesView(turn.changes, others)];
  const last = Math.max(0, ...turns.map((each) => each.length - 1));
  const rows = Array.from({ length: last }, (_, index) => row(last > 1 ? `Turn ${index + 1}` : "Conversation", turns.map((each) => turnView(each[index + 1]))));
  const ends = trials.map(({ content }, side) => {
    const parts = [
      turnView(turns[side][0]),
      content?.changes?.length === 0 && el("p", "muted", "Nothing changed."),
      content?.state && foldedValue("The state afterwards", content.state),
    ];
    return parts.some(Boolean) && parts;
  });
  if (ends.some(Boolean)) rows.push(row("The world", ends));
  return el("div", trials[1] ? "trials pair" : "trials",
    el("div", "sides heads", trials.map((trial) => el("div", "side head", trialHead(trial)))),
    trials[1] && trials.every(isWhole) && firstDifferenceView(rows),
    rows,
  );
}
