// The search, the filters and the list of cases.
const PAGE = 100;
const MOST_SQUARES = 10;
const byKey = new Map(data.cases.map((item) => [keyOf(item), item]));
const wordsCache = new Map();

function wordsOfTrial({ content }) {
  if (!content) return "";
  const events = content.events.map((event) => [event.text, event.agent, event.name, event.outcome?.[1]]);
  const checks = content.checks.map((check) => [check.title, check.message]);
  return [events, checks, content.changes, content.frames, content.state].flat(2).join("\n");
}

function wordsOf(item) {
  if (!wordsCache.has(item)) {
    const own = [item.id, item.reason, item.description, item.tags, item.context, item.askedAgain];
    wordsCache.set(item, [own, Object.values(item.trials).map(wordsOfTrial)].flat(2).join("\n").toLowerCase());
  }
  return wordsCache.get(item);
}

function matchingCases() {
  const sought = query();
  const found = data.cases.filter((item) =>
    (!state.show || item.kinds.includes(state.show)) && (!state.tag || item.tags?.includes(state.tag)) && (!sought || wordsOf(item).includes(sought)));
  const rank = (item) => (item.id.toLowerCase() === sought ? 0 : item.id.toLowerCase().includes(sought) ? 1 : 2);
  return sought ? found.sort((a, b) => rank(a) - rank(b)) : found;
}

// The keyboard reaches a trial through the case's own buttons, so these are no stops for it.
function squaresView(item) {
  const trials = ownTrials(item);
  const squares = trials.slice(0, MOST_SQUARES).map(([name, { verdict }]) =>
    withAttributes(link(`square fill-${verdict}`, toCase(item, name)), { tabindex: -1, title: `Trial ${name}: ${verdict}` }));
  const more = trials.length > MOST_SQUARES && el("span", "muted", `+${grouped(trials.length - MOST_SQUARES)}`);
  return withAttributes(el("span", "squares", squares, more), { "aria-hidden": true });
}

function rowView(item) {
  const [verdict] = item.kinds;
  const mark = withAttributes(el("span", `mark ${verdict}`, MARKS[verdict]), { role: "img", "aria-label": verdict });
  const node = el("li", "case", link("open", toCase(item), mark, el("span", "id", item.id)), squaresView(item),
    item.kinds.length > 1 && el("span", "kinds", kindChips(item)));
  node.dataset.key = keyOf(item);
  return node;
}

class CaseList {
  constructor() {
    this.matching = [];
    this.search = withAttributes(el("input"), { id: "search", type: "search", autocomplete: "off", placeholder: "Search everything (press /)", "aria-label": "Search" });
    // One step of history for a search, however many keys it took.
    this.search.addEventListener("input", () => go({ ...NO_CASE, q: this.search.value }, { replace: state.q !== "" && !state.case }));
    this.filters = data.kinds.map(([kind, label, cases]) => {
      const choose = () => go({ ...NO_CASE, show: state.show === kind ? "" : kind });
      return withAttributes(button(`chip kind-${kind}`, `${label} ${grouped(cases)}`, choose), { "data-kind": kind });
    });
    const tags = [...new Set(data.cases.flatMap((item) => item.tags ?? []))].sort();
    this.tag = withAttributes(el("select", "", new Option("Any tag", ""), tags.map((tag) => new Option(tag, tag))), { id: "tag", "aria-label": "Tag" });
    this.tag.addEventListener("change", () => go({ ...NO_CASE, tag: this.tag.value }));
    this.count = withAttributes(el("span", "muted"), { id: "count", role: "status" });
    this.overview = withAttributes(link("", { ...NO_CASE, view: "overview" }, "Overview"), { id: "overview" });
    this.rows = el("ul");
    this.more = withAttributes(button("more", "Show more", () => this.addRows()[0].firstChild.focus()), { id: "more" });
    const tools = el("div", "tools", this.overview, this.search, el("div", "filters", this.filters), el("div", "tally", this.count, tags.length > 0 && this.tag));
    this.scroller = el("div", "rows", this.rows, this.more);
    this.node = withAttributes(el("nav", "", tools, this.scroller), { "aria-label": "Cases" });
  }

  filter() {
    if (this.search.value !== state.q) this.search.value = state.q;
    this.tag.value = state.tag;
    for (const filter of this.filters) filter.setAttribute("aria-pressed", filter.dataset.kind === state.show);
    this.matching = matchingCases();
    this.count.textContent = `${grouped(this.matching.length)} of ${counted(data.cases.length, "case")}`;
    this.rows.replaceChildren();
    this.addRows();
  }

  addRows() {
    const shown = this.rows.children.length;
    const added = this.matching.slice(shown, shown + PAGE).map(rowView);
    this.rows.append(...added);
    this.more.hidden = shown + added.length >= this.matching.length;
    return added;
  }

  // Gives the case's row, if the filters leave it one.
  select(item) {
    const index = this.matching.indexOf(item);
    while (this.rows.children.length <= index) this.addRows();
    this.rows.querySelector("[aria-current]")?.removeAttribute("aria-current");
    this.overview.setAttribute("aria-current", !item);
    const row = this.rows.children[index];
    if (!row) return undefined;
    row.setAttribute("aria-current", true);
    const [box, frame] = [row.getBoundingClientRect(), this.scroller.getBoundingClientRect()];
    this.scroller.scrollTop += Math.min(0, box.top - frame.top) + Math.max(0, box.bottom - frame.bottom);
    return row;
  }
}
