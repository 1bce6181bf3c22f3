// What is sought, and where it stands in a text.
const MOST_MARKS = 200;
// Their values are our own words, which the report's texts may not hold.
const UNSEARCHED = new Set(["kind", "verdict", "outcome"]);
let parsed = { q: "", terms: [] };

// Each word, or phrase in quotes. A case must hold them all.
function terms() {
  if (parsed.q !== state.q) {
    const found = [...state.q.toLowerCase().matchAll(/"([^"]+)"(?!\S)|\S+/g)].map((match) => match[1] ?? match[0]);
    parsed = { q: state.q, terms: [...new Set(found)].sort((a, b) => b.length - a.length) };
  }
  return parsed.terms;
}

function textsIn(value) {
  if (typeof value === "string") return [value];
  return Object.entries(value ?? {}).flatMap(([key, inner]) => (UNSEARCHED.has(key) ? [] : textsIn(inner)));
}

const wordsIn = (value) => textsIn(value).join("\n").toLowerCase();

function termsIn(value) {
  const words = terms().length > 0 ? wordsIn(value) : "";
  return terms().filter((term) => words.includes(term));
}

const isSought = (...values) => termsIn(values).length > 0;

function marked(text) {
  if (!isSought(text)) return text;
  const pattern = new RegExp(terms().map((term) => term.replace(/[.*+?^${}()|[\]\\]/g, "\\$&")).join("|"), "gi");
  const parts = [];
  const times = new Map();
  let end = 0;
  for (const match of text.matchAll(pattern)) {
    const term = match[0].toLowerCase();
    times.set(term, (times.get(term) ?? 0) + 1);
    if (times.get(term) > MOST_MARKS) continue;
    parts.push(text.slice(end, match.index), el("mark", "", match[0]));
    end = match.index + match[0].length;
  }
  return [parts, text.slice(end)];
}

// The rarest word says most about what was meant.
function scrollToHit(holder) {
  const byTerm = groupedBy(holder.querySelectorAll("mark"), (mark) => mark.textContent.toLowerCase());
  const [hit] = [...byTerm.values()].sort((a, b) => a.length - b.length)[0] ?? [];
  const box = hit?.getBoundingClientRect();
  if (box && (box.top < 0 || box.bottom > innerHeight)) hit.scrollIntoView({ block: "center" });
}
