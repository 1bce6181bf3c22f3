// Changes of state.
const MOST_CHANGES = 20;
const CHANGE_TITLES = { wrong: "✗ Wrong changes", wanted: "✓ Wanted changes", unchecked: "Changes of state" };

function sidesView(before, after, view) {
  const side = (className, sign, text, other) => text && el("div", className, el("span", "sign", sign), el("div", "", view(text, other)));
  return [side("removed", "−", before, after), side("added", "+", after, before)];
}

function changeView({ path, before, after }, other) {
  return el("div", "change", el("code", "", marked(path)), differenceChip(other, "differs"), sidesView(before, after, valueView));
}

function changesView(changes, others) {
  const ofKind = (kind) => changes.filter((change) => (change.kind ?? "unchecked") === kind);
  const listView = (found) => firstOf(found, MOST_CHANGES, (shown) => shown.map((change) => changeView(change, others.get(change))), isSought(found.slice(MOST_CHANGES)));
  const groups = Object.entries(CHANGE_TITLES).map(([kind, title]) => {
    const found = ofKind(kind);
    return found.length > 0 && el("div", `changes ${kind}`, el("div", "label", title), listView(found));
  });
  const ignored = ofKind("ignored");
  return [groups, ignored.length > 0 && fold("aside ignored", counted(ignored.length, "ignored change"), () => listView(ignored), isSought(ignored))];
}
