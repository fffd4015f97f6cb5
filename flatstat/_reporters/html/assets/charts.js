// The percentile plot of a row, its histogram and its cumulative curve.

const STRIP = 220; // the width of a percentile plot
const STRIP_TICKS = 4;
const CURVE_STEPS = 1000;
// Formatted once, since that is slow and every row asks for them.
const PERCENTILE_NAMES = new Map(settings.percentiles.map((each) => [each, `p${each.toLocaleString("en-US", { maximumFractionDigits: 20 })}`]));
const percentileName = (percentile) => PERCENTILE_NAMES.get(percentile);
const PERCENTILES = [...settings.percentiles].sort((a, b) => a - b).map(percentileName);

const tooFew = (percentile, calls) =>
  percentile > 0 && percentile < 100 && calls * Math.min(percentile, 100 - percentile) < 100 - 1e-6;

const line = (x1, y1, x2, y2, style) => svg("line", { x1, y1, x2, y2, class: style });
const box = (x, y, width, height, style, ...children) => svg("rect", { x, y, width, height, class: style }, children);
const label = (x, y, anchor, text, style) => svg("text", { x, y, "text-anchor": anchor, class: style }, text);
const diamond = (x, y) => svg("path", { d: `M${x} ${y - 3.5}l3.5 3.5-3.5 3.5-3.5-3.5z`, class: "fill mean" });
const tip = (text) => svg("title", {}, text);

// One axis for all rows of a unit, so that their plots can be compared. `valuesOf` gives a row's extremes.
function sharedAxes(entries, valuesOf) {
  const values = new Map();
  for (const { row } of entries) {
    if (!values.has(row.unit)) values.set(row.unit, []);
    values.get(row.unit).push(...valuesOf(row));
  }
  return new Map([...values].map(([unit, all]) => [unit, axisFor(all)]));
}

function stripHeader(axes) {
  const [[unit, scale] = []] = axes;
  if (axes.size !== 1 || !scale) return "percentiles";
  const ticks = scale.ticks(STRIP_TICKS).map((tick) => label(STRIP * scale.fraction(tick), 12, "middle", quantity(tick, unit, true)));
  return svg("svg", { width: STRIP, height: 16, role: "img", "aria-label": "percentiles" }, ticks);
}

// `get` gives a statistic by its name.
function whiskers(get, scale, middle, height, style) {
  const x = (name) => STRIP * scale.fraction(get(name));
  const both = (a, b) => known(get(a)) && known(get(b));
  const band = (a, b, kind) =>
    both(a, b) && box(x(a) - 1, middle - height / 2, x(b) - x(a) + 2, height, `band ${kind}`);
  const reach = height / 2 + 1;
  return svg(
    "g",
    { class: `series ${style}` },
    both("min", "max") && line(x("min"), middle, x("max"), middle, "whisker"),
    band(PERCENTILES[0], PERCENTILES.at(-1), ""),
    PERCENTILES.length > 3 && band(PERCENTILES[1], PERCENTILES.at(-2), "inner"),
    known(get("mean")) && !style && diamond(x("mean"), middle),
    known(get("p50")) && line(x("p50"), middle - reach, x("p50"), middle + reach, style ? "stroke" : "median"),
  );
}

function strip(scale, draw) {
  if (!scale) return null;
  const grid = scale.ticks(STRIP_TICKS).map((tick) => line(STRIP * scale.fraction(tick), 0, STRIP * scale.fraction(tick), 29, "grid"));
  return svg("svg", { width: STRIP, height: 29, class: "strip", "aria-hidden": true }, grid, draw(scale));
}

// The names that took longer in a step or on a rank. `other` heads the time that they are set against.
function growthListing(rows, other) {
  const calls = (each) => (each.calls === each.usual_calls ? count(each.calls) : `${count(each.calls)} against ${count(each.usual_calls)}`);
  const columns = [
    ["more", (each) => `+${time(each.time - each.usual_time)}`, "worse"],
    ["name", (each) => nameOf(each.name), "text wrap"],
    ["side", (each) => each.side, "text soft"],
    ["time", (each) => time(each.time)],
    [other, (each) => time(each.usual_time)],
    ["calls", calls, "soft"],
  ];
  return rows.length > 0 && listing(rows, ...columns);
}

// A chart's grid and labels. `x` and `y` map fractions from 0 to 1 into it; ticks are pairs of a fraction and a text.
function frame(name, xTicks, yTicks, { width = 420, height = 180, left = 40, margin = 14 } = {}) {
  const [right, top, bottom] = [width - margin, 16, height - 20];
  const x = (fraction) => left + fraction * (right - left);
  const y = (fraction) => bottom - fraction * (bottom - top);
  const root = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, class: "chart", role: "group", "aria-label": name },
    yTicks.map(([at, text]) => [line(left, y(at), right, y(at), "grid"), label(left - 6, y(at) + 4, "end", text)]),
    xTicks.map(([at, text]) => [line(x(at), top, x(at), bottom + 4, "grid"), label(x(at), bottom + 16, "middle", text)]),
  );
  return { x, y, root, add: (...figures) => fill(root, {}, figures) };
}

// `bins` maps the stretch that a picture's bins and steps divide, which takes the axis from `start` on.
function valueAxis(picture, unit) {
  const bins = axis(picture.low, picture.high, picture.log);
  const [scale, start] = picture.sides.some((side) => side?.zeros) ? [withZero(bins), ZERO_ROOM] : [bins, 0];
  return { scale, bins, start, ticks: scale.ticks(6).map((tick) => [scale.fraction(tick), quantity(tick, unit, true)]) };
}

const sum = (values) => values.reduce((a, b) => a + b, 0);
const callsIn = (side) => sum(side.bins) + (side.zeros ?? 0);
const percentText = (share) => `${Number((100 * share).toPrecision(3))}%`;

// `sides` names the picture's series, and is [""] for a single one. Two are drawn as shares, since counts may differ.
function histogram(picture, unit, sides, { noun = "call", marks = [] } = {}) {
  const { scale, bins, start, ticks } = valueAxis(picture, unit);
  const series = picture.sides.flatMap((side, index) => (side ? [{ ...side, name: sides[index] }] : []));
  const overlaid = sides.length > 1;
  for (const each of series) each.whole = overlaid ? callsIn(each) : 1;
  const highest = Math.max(...series.map((each) => Math.max(each.zeros ?? 0, ...each.bins) / each.whole));
  const levels = linearTicks(0, highest, 4).filter((tick) => overlaid || Number.isInteger(tick));
  const ofRanks = noun === "rank"; // bare numbers would be taken for those of ranks
  const level = (tick) => (overlaid ? percentText(tick) : ofRanks && tick ? plural(tick, noun) : number(tick, true));
  const { x, y, add, root } = frame("Histogram", ticks, levels.map((tick) => [tick / highest, level(tick)]), ofRanks ? { left: 66 } : {});
  const size = series[0].bins.length;
  const [left, width] = size > 1 ? [x(start), (x(1) - x(start)) / size] : [x(0.5) - 6, 12];
  const range = (bin) => [...new Set([bin, bin + 1].map((edge) => quantity(bins.value(edge / size), unit)))].join(" to ");
  const slots = series[0].bins.map((_, bin) => ({ at: left + bin * width, range: range(bin), calls: (each) => each.bins[bin] }));
  if (start) slots.unshift({ at: x(ZERO_AT) - width / 2, range: "0", calls: (each) => each.zeros ?? 0 });
  root.classList.toggle("overlaid", overlaid);
  for (const each of series) {
    const bars = slots.map(({ at, calls }) => {
      const height = Math.max(2, y(0) - y(calls(each) / each.whole / highest)); // a single slow call stays visible
      return calls(each) > 0 && box(at + 0.4, y(0) - height, width - 0.8, height, "fill");
    });
    add(svg("g", { class: `series ${each.name}` }, bars));
  }
  add(guides(marks, scale, x, y));
  for (const { at, range, calls } of slots) {
    const counts = series.map((each) => `${each.name} ${plural(calls(each), noun)}`.trim()).join(", ");
    add(box(at, y(1), width, y(0) - y(1), "target", tip(`${range}: ${counts}`)));
  }
  return root;
}

// Labelled vertical lines. A mark is left out if its label would overlap an earlier one.
function guides(marks, scale, x, y) {
  const taken = [];
  return marks.flatMap(([name, value]) => {
    const at = known(value) ? x(scale.fraction(value)) : null;
    if (at === null || taken.some((other) => Math.abs(other - at) < 30)) return [];
    taken.push(at);
    const style = name === "mean" ? "mean" : "";
    return [line(at, y(0), at, y(1), `guide ${style}`), label(at, y(1) - 5, "middle", name, style)];
  });
}

// `dots` holds pairs of a percentile and its value.
function cumulative(picture, unit, sides, dots = []) {
  const { scale, start, ticks } = valueAxis(picture, unit);
  const yTicks = [0, 0.25, 0.5, 0.75, 1].map((share) => [share, percentText(share)]);
  const { x, y, add, root } = frame("Cumulative share of calls", ticks, yTicks);
  picture.sides.forEach((side, index) => {
    if (!side) return;
    const { curve } = side;
    const at = (step) => x(picture.low === picture.high ? 0.5 : step < 0 ? ZERO_AT : start + ((1 - start) * step) / CURVE_STEPS);
    const everyCall = curve.length === callsIn(side);
    const steps = curve.map((step, point) =>
      everyCall ? `H${at(step)}V${y((point + 1) / curve.length)}` : `L${at(step)} ${y(point / (curve.length - 1))}`,
    );
    add(svg("path", { d: `M${x(0)} ${y(0)}${steps.join("")}H${x(1)}`, class: `stroke series ${sides[index]}` }));
  });
  let last = Infinity;
  for (const [percentile, value] of dots.filter(([, value]) => known(value))) {
    const [cx, cy, text] = [x(scale.fraction(value)), y(percentile / 100), percentileName(percentile)];
    add(svg("circle", { cx, cy, r: 4, class: "dot series" }, tip(`${text}: ${quantity(value, unit)}`)));
    // The curve rises to the right, so there is room above and left of it, and below and right.
    const [anchor, dx, dy] = cx > x(0.7) ? ["end", -8, -3] : ["start", 9, percentile > 40 ? 12 : 2];
    const baseline = Math.min(cy + dy, y(0) - 3);
    if (Math.abs(last - baseline) < 12) continue;
    add(label(cx + dx, baseline, anchor, `${text} ${quantity(value, unit)}`, "label"));
    last = baseline;
  }
  return root;
}

// The histogram and the cumulative curve of a row. `legend` makes what goes below each of them.
function distributionPanels({ picture, row }, sides, { marks, dots, legend }) {
  const aside = [!isTime(row.unit) && row.unit && `in ${row.unit}`, picture.log && "logarithmic axis"].filter(Boolean).join(", ");
  return [
    panel("Histogram", aside, histogram(picture, row.unit, sides, { marks }), legend?.()),
    panel("Cumulative", "share of calls up to each value", cumulative(picture, row.unit, sides, dots), legend?.()),
  ];
}
