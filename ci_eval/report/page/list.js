// The search, the filters and the list of cases.
const PAGE = 100;
const MOST_SQUARES = 10;
const byKey = new Map(data.cases.map((item) => [keyOf(item), item]));
const wordsCache = new Map();

function wordsOf(item) {
  if (!wordsCache.has(item)) {
    const contents = Object.values(item.trials).map((trial) => trial.content);
    wordsCache.set(item, wordsIn([item.id, item.reason, item.description, item.tags, item.context, item.askedAgain, contents]));
  }
  return wordsCache.get(item);
}

// Those that the tag and the search leave. A hit in the id comes first, and then the words as they were typed.
function foundCases() {
  const found = data.cases.filter((item) => (!state.tag || item.tags?.includes(state.tag)) && terms().every((term) => wordsOf(item).includes(term)));
  const typed = state.q.trim().toLowerCase();
  if (!typed) return found;
  const rank = (item) => (item.id.toLowerCase() === typed ? 0 : item.id.toLowerCase().includes(typed) ? 1 : wordsOf(item).includes(typed) ? 2 : 3);
  const ranks = new Map(found.map((item) => [item, rank(item)]));
  return found.sort((a, b) => ranks.get(a) - ranks.get(b));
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
  const open = withAttributes(link("open", toCase(item), verdictMark(item.kinds[0]), el("span", "id", item.id)), { tabindex: -1 });
  return el("li", "case", open, squaresView(item), item.kinds.length > 1 && el("span", "kinds", kindChips(item)));
}

// It has rows only for the matching cases from `start` to `end`. They are one stop for Tab, and the arrow keys move among them.
class CaseList {
  constructor() {
    this.matching = [];
    this.search = withAttributes(el("input"), { id: "search", type: "search", autocomplete: "off", placeholder: "Search everything (press /)", "aria-label": "Search" });
    // One step of history for a search, however many keys it took.
    this.search.addEventListener("input", () => go({ ...NO_CASE, q: this.search.value }, { replace: state.q !== "" && !state.case }));
    this.filters = data.kinds.map(([kind]) => {
      const choose = () => go({ ...NO_CASE, show: state.show === kind ? "" : kind });
      return withAttributes(button(`chip kind-${kind}`, "", choose), { "data-kind": kind });
    });
    const tags = [...new Set(data.cases.flatMap((item) => item.tags ?? []))].sort();
    this.tag = withAttributes(el("select", "", new Option("Any tag", ""), tags.map((tag) => new Option(tag, tag))), { id: "tag", "aria-label": "Tag" });
    this.tag.addEventListener("change", () => go({ ...NO_CASE, tag: this.tag.value }));
    this.count = withAttributes(el("span", "muted"), { id: "count", role: "status" });
    this.overview = withAttributes(link("", { ...NO_CASE, view: "overview" }, "Overview"), { id: "overview" });
    this.rows = el("ul");
    this.rows.addEventListener("keydown", (event) => this.onKey(event));
    this.earlier = withAttributes(button("more", "Show earlier", () => this.focus(this.start - 1)), { id: "earlier" });
    this.more = withAttributes(button("more", "Show more", () => this.focus(this.end)), { id: "more" });
    const tools = el("div", "tools", this.overview, this.search, el("div", "filters", this.filters), el("div", "tally", this.count, tags.length > 0 && this.tag));
    this.scroller = el("div", "rows", this.earlier, this.rows, this.more);
    const keys = el("p", "keys muted", "j, k: next, previous case · Esc: to the list");
    this.node = withAttributes(el("nav", "", tools, this.scroller, keys), { "aria-label": "Cases" });
  }

  filter() {
    if (this.search.value !== state.q) this.search.value = state.q;
    this.tag.value = state.tag;
    const found = foundCases();
    for (const filter of this.filters) {
      const { kind } = filter.dataset;
      const cases = found.filter((item) => isKind(item, kind)).length;
      filter.textContent = `${LABELS[kind]} ${grouped(cases)}`;
      filter.classList.toggle("none", cases === 0);
      filter.setAttribute("aria-pressed", kind === state.show);
    }
    this.matching = state.show ? found.filter((item) => isKind(item, state.show)) : found;
    this.count.textContent = `${grouped(this.matching.length)} of ${counted(data.cases.length, "case")}`;
    this.restart(0);
  }

  restart(index) {
    this.rows.replaceChildren();
    this.start = this.end = index - (index % PAGE);
    this.extend(this.start, this.start + PAGE);
  }

  extend(start, end) {
    this.rows.prepend(...this.matching.slice(start, this.start).map(rowView));
    this.rows.append(...this.matching.slice(this.end, end).map(rowView));
    [this.start, this.end] = [start, Math.min(end, this.matching.length)];
    this.earlier.hidden = this.start === 0;
    this.more.hidden = this.end === this.matching.length;
  }

  // Gives the row at this index, and makes it the list's stop.
  stopAt(index) {
    if (!this.matching[index]) return undefined;
    if (index === this.start - 1) this.extend(this.start - PAGE, this.end);
    else if (index === this.end) this.extend(this.start, this.end + PAGE);
    else if (index < this.start || index > this.end) this.restart(index);
    const row = this.rows.children[index - this.start];
    this.rows.querySelector("[tabindex='0']")?.setAttribute("tabindex", -1);
    row.firstChild.tabIndex = 0;
    return row;
  }

  focus(index) {
    (this.stopAt(index)?.firstChild ?? this.overview).focus();
  }

  onKey(event) {
    const index = this.start + [...this.rows.children].indexOf(event.target.closest("li"));
    const wanted = { ArrowDown: index + 1, ArrowUp: index - 1, Home: 0, End: this.matching.length - 1 }[event.key];
    if (wanted === undefined) return;
    event.preventDefault();
    if (this.matching[wanted]) this.focus(wanted);
  }

  select(item) {
    const index = this.matching.indexOf(item);
    this.rows.querySelector("[aria-current]")?.removeAttribute("aria-current");
    this.overview.setAttribute("aria-current", !item);
    const row = this.stopAt(index < 0 ? this.start : index);
    if (index < 0) return;
    row.setAttribute("aria-current", true);
    const [box, frame] = [row.getBoundingClientRect(), this.scroller.getBoundingClientRect()];
    this.scroller.scrollTop += Math.min(0, box.top - frame.top) + Math.max(0, box.bottom - Math.min(frame.bottom, innerHeight));
  }
}
