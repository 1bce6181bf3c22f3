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

// Each trial is set against the first, and the first against the second. Half a trial would differ everywhere.
function differencesOf(trials, turns) {
  const isWhole = (side) => trials[side].content && !trials[side].content.isOutline;
  const found = new Map();
  for (let side = trials.length - 1; side > 0 && isWhole(0); side--) {
    if (!isWhole(side)) continue;
    for (let turn = 0; turn < Math.max(turns[0].length, turns[side].length); turn++) {
      const both = (field) => [0, side].map((each) => turns[each][turn]?.[field] ?? []);
      const events = both("events").map((each) => each.filter((event) => !(event.kind in FOLDED)));
      const changes = both("changes").map((each) => each.filter((change) => change.kind !== "ignored"));
      for (const entry of counterparts(events, (event) => `${event.kind} ${event.name}`)) found.set(...entry);
      for (const entry of counterparts(changes, (change) => change.path)) found.set(...entry);
    }
  }
  return trials.length > 1 && trials.every((_, side) => isWhole(side)) ? { found, isSure: true } : { found };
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
  const { found: others, isSure } = differencesOf(trials, turns);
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
    isSure && firstDifferenceView(rows),
    rows,
  );
}
