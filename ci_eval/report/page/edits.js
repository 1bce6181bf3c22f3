// What changed in what the model sees, and which of those edits broke a case.
function editView({ where, before, after, untested }) {
  const view = (text, other) => textView("pre", text, other);
  return el("div", "change", el("b", "", where), untested && el("p", "muted", `Not tested: ${untested}`), sidesView(before, after, view));
}

const editsView = (edits) => firstOf(edits, 10, (shown) => shown.map(editView));
const breakageView = ({ sentence, edits }) => [el("p", "", sentence), edits.map(editView)];

// For a case: its confirmed causes, or else the edits that may be to blame.
function blameView(item) {
  const breakages = data.breakages.filter((breakage) => breakage.cases.includes(item.id));
  if (breakages.length) return card("blame", "What broke it", breakages.map(breakageView));
  const title = `${counted(data.differences.length, "edit")} to what the model sees`;
  return data.differences.length > 0 && isKind(item, "failed") && fold("aside", title, () => editsView(data.differences), data.differences.length <= 2);
}

function causesCard() {
  const causes = data.breakages.map((breakage) => [breakageView(breakage), idList(breakage.cases)]);
  const notes = data.blameNotes.map((text) => el("p", "muted", text));
  return causes.length + notes.length > 0 && card("wide blame", "Which edit broke it", causes, notes);
}

const differencesCard = () => data.differences.length > 0 && card("wide differences", "Edits to what the model sees", editsView(data.differences));

function untestedCard() {
  const tool = ({ name, isNew }) => el("li", "", el("code", "", name), isNew && el("span", "chip kind-warned", "new"));
  const tools = firstOf(data.untestedTools, 20, (shown) => el("ul", "", shown.map(tool)));
  return data.untestedTools.length > 0 && card("wide untested", "Tools that no case calls or checks", tools);
}
