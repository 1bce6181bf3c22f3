// Where two trials, or two texts, differ.
const MOST_COMPARISONS = 250_000;
// Where less than this share of a text is in the other, marking the rest would only hide it.
const LEAST_SHARED = 0.4;

// The longest common subsequence, as a map from each index in `mine` to its index in `theirs`.
function matched(mine, theirs) {
  const pairs = new Map();
  let [start, myEnd, theirEnd] = [0, mine.length, theirs.length];
  for (; start < myEnd && start < theirEnd && mine[start] === theirs[start]; start++) pairs.set(start, start);
  while (myEnd > start && theirEnd > start && mine[myEnd - 1] === theirs[theirEnd - 1]) pairs.set(--myEnd, --theirEnd);
  const [rows, columns] = [myEnd - start, theirEnd - start];
  if (rows * columns > MOST_COMPARISONS) return pairs;
  const lengths = Array.from({ length: rows + 1 }, () => new Uint16Array(columns + 1));
  const isSame = (row, column) => mine[start + row] === theirs[start + column];
  for (let row = rows - 1; row >= 0; row--) {
    for (let column = columns - 1; column >= 0; column--) {
      lengths[row][column] = isSame(row, column) ? lengths[row + 1][column + 1] + 1 : Math.max(lengths[row + 1][column], lengths[row][column + 1]);
    }
  }
  for (let row = 0, column = 0; row < rows && column < columns;) {
    if (isSame(row, column)) pairs.set(start + row++, start + column++);
    else if (lengths[row + 1][column] >= lengths[row][column + 1]) row++;
    else column++;
  }
  return pairs;
}

// The text, with the words marked that the other lacks. A search's marks come first.
function contrasted(text, other) {
  if (!other || other === text || isSought(text)) return marked(text);
  const [mine, theirs] = [text, other].map((each) => each.match(/[\p{L}\p{N}_]+|\s+|[^]/gu) ?? []);
  const kept = matched(mine, theirs);
  const shared = mine.reduce((sum, word, index) => sum + (kept.has(index) ? word.length : 0), 0);
  if (shared < LEAST_SHARED * Math.min(text.length, other.length)) return text;
  const runs = [];
  mine.forEach((word, index) => {
    const differs = !kept.has(index) || (!word.trim() && runs.at(-1)?.differs === true && index + 1 < mine.length && !kept.has(index + 1));
    if (runs.at(-1)?.differs === differs) runs.at(-1).text += word;
    else runs.push({ text: word, differs });
  });
  return runs.map((run) => (run.differs ? el("span", "other", run.text) : run.text));
}

// For each of my items that differs from theirs, its counterpart there, or null if it has none.
function counterparts(myItems, theirItems, kindOf) {
  const found = new Map();
  const whole = (item) => JSON.stringify(item);
  const pairs = matched(myItems.map(whole), theirItems.map(whole));
  const taken = new Set(pairs.values());
  let mine = myItems.filter((_, index) => !pairs.has(index));
  let theirs = theirItems.filter((_, index) => !taken.has(index));
  // What is left may stand in another order, so its place no longer counts.
  for (const keyOf of [whole, kindOf]) {
    const waiting = groupedBy(theirs, keyOf);
    for (const item of mine) found.set(item, waiting.get(keyOf(item))?.shift() ?? null);
    mine = mine.filter((item) => !found.get(item));
    const left = new Set([...waiting.values()].flat());
    theirs = theirs.filter((item) => left.has(item));
  }
  return found;
}
