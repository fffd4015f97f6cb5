// Kernels under the ceilings of their GPU: arithmetic intensity across, GFLOP/s upward.

const LEVELS = ["hbm", "l2", "l1"];
const LABELLED_KERNELS = 12;
const LINE = 12; // the height of a label

const levelsOf = (entry) => (entry.row.gflops > 0 ? LEVELS.filter((level) => entry.row[`ai_${level}`] > 0) : []);
const logAxis = (values, below, above) => axis(Math.min(...values) / below, Math.max(...values) * above, true);

// Moves ascending heights apart until each has room for a label, with none beyond `limit`.
function spreadOut(heights, limit) {
  const places = [];
  for (const height of heights) places.push(Math.max(height, (places.at(-1) ?? -Infinity) + LINE));
  return places.map((place, index) => Math.min(place, limit - LINE * (places.length - 1 - index)));
}

// With `choose`, kernels are labelled and can be picked.
function roofline(kernels, levels, ceilings, { width = 420, height = 200 } = {}, choose) {
  const peaks = Object.entries(ceilings?.gflops ?? {}).filter(([, peak]) => peak > 0).sort((a, b) => b[1] - a[1]);
  const slopes = levels.map((level) => [level, ceilings?.bandwidth?.[level]]).filter(([, bandwidth]) => bandwidth > 0);
  const points = kernels.flatMap((entry) =>
    levelsOf(entry).filter((level) => levels.includes(level)).map((level) => [entry, level, entry.row[`ai_${level}`]]),
  );
  const top = peaks[0]?.[1];
  const ridges = top ? slopes.map(([, bandwidth]) => top / bandwidth) : [];
  const across = logAxis([...points.map((point) => point[2]), ...ridges], 3, 6);
  const upward = logAxis([...points.map(([entry]) => entry.row.gflops), ...peaks.map(([, peak]) => peak)], 3, 2.5);
  const ticks = (scale, most) => scale.ticks(most).map((tick) => [scale.fraction(tick), number(tick, true)]);
  const size = { width, height: Math.max(height, LINE * peaks.length + 50), margin: 22 + 7 * Math.max(0, ...peaks.map(([name]) => name.length)) };
  const { x, y, add, root } = frame("Roofline", ticks(across, width > 500 ? 7 : 5), ticks(upward, 5), size);
  const [px, py] = [(value) => x(across.fraction(value)), (value) => y(upward.fraction(value))];
  add(label(x(0), y(1) - 5, "start", "GFLOP/s"), label(x(1) - 4, y(0) - 5, "end", "FLOP/byte"));

  const widest = Math.max(0, ...slopes.map(([, bandwidth]) => bandwidth));
  const places = spreadOut(peaks.map(([, peak]) => py(peak)), y(0));
  peaks.forEach(([name, peak], index) => {
    const path = `M${widest ? px(peak / widest) : x(0)} ${py(peak)}H${x(1)}L${x(1) + 12} ${places[index]}`;
    const text = label(x(1) + 15, places[index] + 4, "start", name);
    add(svg("g", { class: "ceiling" }, tip(`${name}: ${digits(peak)} GFLOP/s`), svg("path", { d: path, class: "guide" }), text));
  });
  for (const [level, bandwidth] of slopes) {
    const from = Math.max(across.value(0), upward.value(0) / bandwidth);
    const to = Math.min(across.value(1), (top ?? upward.value(1)) / bandwidth);
    if (from < to) add(line(px(from), py(from * bandwidth), px(to), py(to * bandwidth), `stroke series ${level}`));
  }
  const [taken, dots] = [[], []];
  for (const [entry, level, intensity] of points) {
    const [cx, cy, name] = [px(intensity), py(entry.row.gflops), entry.labels[0]];
    const text = `${name}, ${level.toUpperCase()}: ${digits(entry.row.gflops)} GFLOP/s, ${digits(intensity)} FLOP/byte. ${entry.bound}`;
    const click = () => choose(entry);
    const active = choose ? { tabindex: 0, role: "button", click, keydown: (event) => act(event, { Enter: click, " ": click }) } : {};
    const r = 5 + 1.5 * (levels.length - 1 - levels.indexOf(level)); // levels with one intensity show as rings
    dots.push(svg("circle", { cx, cy, r, class: `dot series ${level}`, ...active }, tip(text)));
    if (!choose || taken.length === LABELLED_KERNELS) continue;
    const length = 6 * name.length;
    const left = cx + length < x(1) ? cx + 9 : cx - 9 - length;
    const clear = (at) => !taken.some(([from, to, other]) => from < left + length && left < to && Math.abs(other - at) < LINE);
    const baseline = [4, 4 - LINE, 4 + LINE, 4 + 2 * LINE].map((offset) => cy + offset).find(clear);
    if (!known(baseline) || left < 0) continue;
    add(fill(left > cx ? label(left, baseline, "start", name) : label(cx - 9, baseline, "end", name), { class: "label pick", click }, []));
    taken.push([left, left + length, baseline]);
  }
  add(choose ? dots.reverse() : dots); // where kernels coincide, the first lies on top
  const key = levels.map((level) => {
    const bandwidth = ceilings?.bandwidth?.[level];
    const dot = svg("circle", { cx: 8, cy: 6, r: 4, class: `fill series ${level}` });
    return swatch(level.toUpperCase() + (bandwidth ? ` ${digits(bandwidth)} GB/s` : ""), dot);
  });
  return [root, html("div", { class: "legend" }, key)];
}

// A card for each workload, since each GPU has its own ceilings.
function rooflineCards(data, section, choose) {
  return Object.entries(data.ceilings).flatMap(([workload, ceilings]) => {
    const kernels = data.entries.filter((entry) => entry.linked?.workload === workload && levelsOf(entry).length);
    kernels.sort((a, b) => b.row.total - a.row.total);
    const levels = LEVELS.filter((level) => kernels.some((entry) => levelsOf(entry).includes(level)));
    if (!levels.length) return [];
    const plot = html("div");
    let [shown] = levels;
    const draw = (level = shown) => plot.replaceChildren(...roofline(kernels, [(shown = level)], ceilings, { width: widthOf(plot), height: 380 }, choose));
    const group = html("div", { class: "choices", role: "group", "aria-label": "Memory level" });
    const toolbar = html(
      "div",
      { class: "toolbar" },
      html("h2", {}, "Roofline"),
      choices(group, levels.map((level) => [level.toUpperCase(), level]), draw),
      html("span", { class: "soft" }, dotted(workload, kernels[0].linked.architecture)),
    );
    const bounds = listing(
      kernels.slice(0, LABELLED_KERNELS),
      ["kernel", (entry) => html("button", { type: "button", class: "link", click: () => choose(entry) }, entry.labels[0]), "text wrap"],
      ["GFLOP/s", ({ row }) => digits(row.gflops)],
      ["what bounds it", (entry) => entry.bound || null, "text wrap"],
    );
    const card = section.appendChild(html("section", { class: "card roofline" }, toolbar, html("div", { class: "roofs" }, plot, bounds)));
    followWidth(plot, draw);
    return [card];
  });
}
