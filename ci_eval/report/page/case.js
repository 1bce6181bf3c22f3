// One case: its trials, alone or two side by side.
const LABELS = Object.fromEntries(data.kinds.map(([kind, label]) => [kind, label]));
const trialName = (name) => (name === "base" ? "Base branch" : `Trial ${name}`);
const kindChips = (item) => item.kinds.slice(1).map((kind) => el("span", `chip kind-${kind}`, LABELS[kind]));
const has = (item, name) => Object.hasOwn(item.trials, name ?? "");

function chosenTrials(item) {
  // A search opens the trial in which it found something.
  const sought = query() && [item.opens, ...Object.keys(item.trials)].find((name) => has(item, name) && holdsQuery(wordsOfTrial(item.trials[name])));
  const first = [state.trial, sought, item.opens, "base"].find((name) => has(item, name));
  // Two columns do not fit a phone, so there the second is only shown on request.
  const second = state.beside || (NARROW.matches ? "" : item.beside);
  return [first, has(item, second) && second !== first && second].filter(Boolean);
}

function trialPicker(item, [first, second]) {
  const names = Object.keys(item.trials);
  const choose = (changes) => go({ ...toCase(item, first), beside: state.beside, ...changes });
  const tabs = names.map((name) => {
    const { verdict } = item.trials[name];
    const label = names.length > 8 && name !== "base" ? name : trialName(name);
    const tab = button("tab", [el("span", verdict, MARKS[verdict]), ` ${label}`], () => choose({ trial: name }));
    return withAttributes(tab, { id: `trial-${name}`, "aria-pressed": name === first, "aria-label": `${trialName(name)}, ${verdict}` });
  });
  const others = names.filter((name) => name !== first);
  const options = others.map((name) => new Option(`${MARKS[item.trials[name].verdict]} ${trialName(name)}`, name));
  const beside = withAttributes(el("select", "", new Option("nothing", "none"), options), { id: "beside" });
  beside.value = second ?? "none";
  beside.addEventListener("change", () => choose({ beside: beside.value }));
  return el("div", "picker", tabs, el("label", "beside", "Beside it ", beside));
}

function trialHead(name, { verdict, about, content }) {
  const title = el("h3", "", trialName(name), name !== "base" && el("span", verdict, ` ${MARKS[verdict]} ${verdict}`));
  return [
    title,
    about && el("p", "muted", about),
    !content && el("p", "notice", "This trial was left out to keep the page small. The JSON report has it."),
    content?.isOutline && el("p", "notice", "This is an outline: the first misses, and the start of the first and last message. The JSON report has the whole trial."),
    content && checksView(content.checks),
    content?.frames && [el("div", "label", "Raised at"), textView("pre", content.frames)],
  ];
}

// Each turn is a row, so that two trials stay level with each other.
function trialsView(item, names) {
  const contents = names.map((name) => item.trials[name].content);
  const heading = (title, side) => el("h4", "divider", title, names[1] && el("span", "whose", trialName(names[side])));
  const row = (title, cells) => el("div", "sides", cells.map((cell, side) => el("div", "side", cell?.length > 0 && [heading(title, side), cell])));
  const turns = contents.map(turnsOf);
  const most = Math.max(...turns.map((each) => each.length));
  const rows = Array.from({ length: most }, (_, turn) => row(most > 1 ? `Turn ${turn + 1}` : "Conversation", turns.map((each) => each[turn]?.map(eventView))));
  const worlds = contents.map(worldView);
  return el("div", names[1] ? "trials pair" : "trials",
    el("div", "sides heads", names.map((name) => el("div", "side head", trialHead(name, item.trials[name])))),
    rows,
    worlds.some((world) => world.length) && row("Changes of state", worlds),
  );
}

function askedAgainView(text) {
  const [sentence, ...diff] = text.split("\n");
  return fold("aside", "Why the model was asked again", () => [el("p", "", sentence), diff.length > 0 && diffView(diff.join("\n"))]);
}

function caseView(item) {
  const [verdict] = item.kinds;
  const names = chosenTrials(item);
  const title = el("h2", "", el("span", verdict, `${MARKS[verdict]} `), link("id", toCase(item), item.id));
  return [
    el("div", "title", title, el("span", `chip kind-${verdict}`, LABELS[verdict]), kindChips(item), item.tags?.map((tag) => el("span", "chip", `#${tag}`))),
    el("p", "", item.reason, el("span", "muted", ` · ${item.place}`)),
    item.description && el("p", "muted", item.description),
    item.context && foldedValue("Context", item.context, item.context.length < 800),
    item.askedAgain && askedAgainView(item.askedAgain),
    Object.keys(item.trials).length > 1 && trialPicker(item, names),
    names.length > 0 && trialsView(item, names),
  ];
}
