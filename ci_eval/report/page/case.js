// One case: its trials, alone or two side by side.
const LABELS = Object.fromEntries(data.kinds);
const trialName = (name) => (name === "base" ? "Base branch" : `Trial ${name}`);
const kindChips = (item) => item.kinds.slice(1).map((kind) => el("span", `chip kind-${kind}`, LABELS[kind]));
const has = (item, name) => Object.hasOwn(item.trials, name ?? "");
// The headline counts an error as a failure, and so do the filters.
const isKind = (item, kind) => item.kinds.includes(kind) || (kind === "failed" && item.kinds[0] === "errored");

// A search opens the trial that holds most of its words.
function soughtTrial(item) {
  const names = [item.opens, ...Object.keys(item.trials)].filter((name) => has(item, name));
  const hits = names.map((name) => termsIn(item.trials[name].content).length);
  return names[hits.indexOf(Math.max(...hits))];
}

function chosenTrials(item) {
  const first = has(item, state.trial) ? state.trial : soughtTrial(item);
  // Two columns do not fit a phone, so there the second is only shown on request.
  const usual = NARROW.matches ? "" : item.beside === first ? item.opens : item.beside;
  const second = state.beside || usual;
  return [first, has(item, second) && second !== first && second].filter(Boolean);
}

function trialPicker(item, [first, second]) {
  const names = Object.keys(item.trials);
  const choose = (changes) => go({ ...toCase(item, first), beside: state.beside, ...changes });
  const tabs = names.map((name) => {
    const { verdict } = item.trials[name];
    const label = names.length > 8 && name !== "base" ? name : trialName(name);
    const beside = name === second ? first : (second ?? state.beside);
    const tab = button(name === second ? "tab second" : "tab", [el("span", verdict, MARKS[verdict]), ` ${label}`], () => choose({ trial: name, beside }));
    return withAttributes(tab, { id: `trial-${name}`, "aria-pressed": name === first, "aria-label": `${trialName(name)}, ${verdict}` });
  });
  const others = names.filter((name) => name !== first);
  const options = others.map((name) => new Option(`${MARKS[item.trials[name].verdict]} ${trialName(name)}`, name));
  const beside = withAttributes(el("select", "", new Option("nothing", "none"), options), { id: "beside" });
  beside.value = second ?? "none";
  beside.addEventListener("change", () => choose({ beside: beside.value }));
  return el("div", "picker", tabs, el("label", "beside", "Beside it ", beside));
}

function askedAgainView(text) {
  const [sentence, ...diff] = text.split("\n");
  return fold("aside", "Why the model was asked again", () => [el("p", "", marked(sentence)), diff.length > 0 && diffView(diff.join("\n"), marked)], isSought(text));
}

function caseView(item) {
  const [verdict] = item.kinds;
  const names = chosenTrials(item);
  const title = el("h2", "", el("span", verdict, `${MARKS[verdict]} `), link("id", toCase(item), marked(item.id)));
  return [
    el("div", "title", title, el("span", `chip kind-${verdict}`, LABELS[verdict]), kindChips(item), item.tags?.map((tag) => el("span", "chip", "#", marked(tag)))),
    el("p", "", marked(item.reason), el("span", "muted", ` · ${item.place}`)),
    item.description && el("p", "muted", marked(item.description)),
    item.edited?.map((edit) => el("p", "notice", `Edited: ${edit}`)),
    blameView(item),
    item.context && foldedValue("Context", item.context, item.context.length < 800),
    item.askedAgain && askedAgainView(item.askedAgain),
    Object.keys(item.trials).length > 1 && trialPicker(item, names),
    names.length > 0 && trialsView(names.map((name) => ({ ...item.trials[name], title: trialName(name) }))),
  ];
}
