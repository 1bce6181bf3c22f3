// Building blocks. Everything from the report reaches the page through text nodes, never as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const MARKS = { failed: "✗", errored: "⚠", warned: "!", passed: "✓", skipped: "–", unfinished: "…" };
const grouped = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;

function groupedBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

function fill(node, children) {
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  return fill(node, children);
}

function withAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

const verdictMark = (verdict) => withAttributes(el("span", `mark ${verdict}`, MARKS[verdict]), { role: "img", "aria-label": verdict });

function button(className, label, onClick) {
  const node = el("button", className, label);
  node.type = "button";
  node.addEventListener("click", onClick);
  return node;
}

function table(className, header, rows) {
  const row = (tag, cells) => el("tr", "", cells.map((cell) => el(tag, "", cell)));
  return el("table", className, header && el("thead", "", row("th", header)), el("tbody", "", rows.map((cells) => row("td", cells))));
}

function card(className, title, ...content) {
  return el("section", `card ${className}`, el("h3", "", title), content);
}

// Its body is built when it is first opened, which keeps a long conversation quick.
function fold(className, summary, build, isOpen = false) {
  const node = el("details", className, el("summary", "", summary));
  const addBody = () => node.append(el("div", "inside", build()));
  if (isOpen) addBody();
  else node.addEventListener("toggle", addBody, { once: true });
  node.open = isOpen;
  return node;
}

// The button stays where it is, so that it keeps the focus.
function expandable(holder, label, build, isOpen = false) {
  const toggle = button("more", label, () => draw(toggle.getAttribute("aria-expanded") === "false"));
  function draw(isWhole) {
    holder.replaceChildren();
    fill(holder, [build(isWhole)]);
    toggle.textContent = isWhole ? "Show less" : label;
    toggle.setAttribute("aria-expanded", isWhole);
  }
  draw(isOpen);
  return [holder, toggle];
}

function firstOf(items, most, build, isOpen = false) {
  if (items.length <= most) return build(items);
  return expandable(el("div"), `Show all ${grouped(items.length)}`, (isWhole) => build(isWhole ? items : items.slice(0, most)), isOpen);
}

// Token by token, since parsing would round a large integer.
function indented(text) {
  if (!/^\s*[[{]/.test(text) || text.length > 1e6) return text;
  try {
    JSON.parse(text);
  } catch {
    return text;
  }
  let depth = 0;
  const newline = () => `\n${"  ".repeat(Math.min(depth, 40))}`;
  return text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\[\s*\]|\{\s*\}|[[\]{},:]|\s+/g, (token) => {
    if (token === "{" || token === "[") depth += 1;
    if (token === "}" || token === "]") depth -= 1;
    if (token === "{" || token === "[" || token === ",") return token + newline();
    if (token === "}" || token === "]") return newline() + token;
    return token === ":" ? ": " : token.trim();
  });
}

function diffView(text, view = (line) => line) {
  const shades = { "-": "removed", "+": "added" };
  return el("pre", "diff", text.split("\n").map((line) => el("span", shades[line[0]], view(`${line}\n`))));
}

function meter(share) {
  const bar = el("span");
  bar.style.width = `${share * 100}%`;
  return el("span", "meter", bar);
}
