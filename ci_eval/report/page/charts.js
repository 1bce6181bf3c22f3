// Pictures of figures that the report has already worked out.
const DEEPEST = 8;

function svg(tag, attributes, ...children) {
  return fill(withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), children);
}

function historyChart(points, field, title) {
  const known = points.map((point, index) => ({ ...point, index })).filter((point) => point[field]);
  const most = field === "rate" ? 1 : Math.max(...known.map((point) => point[field][0]));
  if (!known.length || !most) return null;
  const x = (point) => `${points.length > 1 ? 6 + (88 * point.index) / (points.length - 1) : 50}%`;
  const height = (value) => 110 - (88 * value) / most;
  const y = (point) => height(point[field][0]);
  // A line is a claim that something rose or fell, which holds only over the same cases.
  const steps = known.filter((point) => point.steps[field]).map((point) => {
    const [y1, y2] = point.steps[field].map(height);
    return svg("line", { class: point.sameCases ? "step" : "step shared", x1: x({ index: point.index - 1 }), y1, x2: x(point), y2 });
  });
  const told = (point) => `${point.name} ${point.when}: ${point[field][1]}`;
  const dots = known.map((point) => svg("circle", { class: point.isNow ? "now" : "", cx: x(point), cy: y(point), r: 4 }, svg("title", {}, told(point))));
  const ends = [...new Set([known[0], known.at(-1)])];
  const values = (known.length <= 6 ? known : ends).map((point) => svg("text", { x: x(point), y: y(point) - 9 }, point[field][1]));
  const floor = svg("line", { class: "floor", x1: 0, x2: "100%", y1: 110, y2: 110 });
  return el("figure", `history ${field}`, el("figcaption", "label", title),
    svg("svg", { height: 116, role: "img", "aria-label": `${title}. ${known.map(told).join(". ")}` }, floor, steps, dots, values),
    el("div", "axis", ends.map((point) => el("span", "", point.name))));
}

function histogram(bins) {
  const tallest = Math.max(...bins);
  const told = bins.map((cases, bin) => `${counted(cases, "case")} from ${bin / bins.length} to ${(bin + 1) / bins.length}`);
  const bars = bins.map((cases, bin) => {
    const bar = withAttributes(el("span"), { title: told[bin] });
    bar.style.height = cases ? `${Math.max(10, (cases / tallest) * 100)}%` : "0";
    return bar;
  });
  return withAttributes(el("span", "histogram", bars), { role: "img", "aria-label": told.filter((_, bin) => bins[bin]).join(", ") });
}

const ownTrials = (item) => Object.entries(item.trials).filter(([name]) => name !== "base");

// A case with many trials takes several columns.
function columnsOf(item) {
  const squares = ownTrials(item).map(([name, { verdict }]) => ({ item, name, verdict }));
  return Array.from({ length: Math.ceil(squares.length / DEEPEST) }, (_, index) => squares.slice(index * DEEPEST, (index + 1) * DEEPEST));
}

// A canvas, since there may be a hundred thousand squares.
function trialGrid(items) {
  const canvas = withAttributes(el("canvas"), { role: "img", "aria-label": "Each case's trials. The list of cases has the same results." });
  const columns = items.flatMap(columnsOf);
  let squareAt = () => undefined;

  function paint() {
    const width = canvas.clientWidth;
    if (!width) return;
    const size = Math.max(columns.length <= 1000 ? 10 : 4, Math.min(22, Math.floor(width / columns.length)));
    const across = Math.max(1, Math.floor(width / size));
    const bands = [];
    let height = 0;
    for (let first = 0; first < columns.length; first += across) {
      const band = columns.slice(first, first + across);
      const depth = Math.max(...band.map((column) => column.length));
      bands.push({ band, top: height });
      height += depth * size + (depth > 1 ? size / 2 : 0);
    }
    const scale = Math.min(devicePixelRatio, 16000 / height);
    Object.assign(canvas, { width: width * scale, height: height * scale });
    const pen = canvas.getContext("2d");
    pen.scale(scale, scale);
    const style = getComputedStyle(canvas);
    const fills = Object.fromEntries(Object.keys(MARKS).map((verdict) => [verdict, style.getPropertyValue(`--fill-${verdict}`)]));
    const side = size - (size > 6 ? 2 : 1);
    for (const { band, top } of bands) {
      band.forEach((column, x) => column.forEach((square, y) => {
        pen.fillStyle = fills[square.verdict];
        pen.fillRect(x * size, top + y * size, side, side);
      }));
    }
    squareAt = (event) => {
      const { band, top } = bands.findLast((each) => each.top <= Math.max(0, event.offsetY));
      return band[Math.floor(event.offsetX / size)]?.[Math.floor((event.offsetY - top) / size)];
    };
  }

  new ResizeObserver(() => requestAnimationFrame(paint)).observe(canvas);
  canvas.addEventListener("mousemove", (event) => {
    const square = squareAt(event);
    canvas.title = square ? `${square.item.id}, trial ${square.name}` : "";
  });
  canvas.addEventListener("click", (event) => {
    const square = squareAt(event);
    if (square) jump(toCase(square.item, square.name));
  });
  return canvas;
}
