// Stacked bars of the parts of a step. Where they are too many to draw, neighbours merge, and a click zooms in.

const PARTS = { compute: "compute", exposed_comm: "exposed comm", exposed_copy: "exposed copy", other: "other work", idle: "idle", idle_before: "idle before" };
const LEAST_PITCH = 4; // pixels from one bar to the next
const MOST_WIDTH = 72;

class Bars {
  // `labels` names the bars. A series has, for each: its `rows`, their mean `parts`, the `longest`, and `where` that is.
  constructor(name, labels, series) {
    Object.assign(this, { name, labels, series, range: [0, labels.firsts.length], at: null });
    this.plot = html("div", { class: "cursor", tabindex: 0, role: "group", "aria-label": name, keydown: (event) => this.press(event) });
    this.readout = html("div", { class: "readout", "aria-live": "polite" });
    this.out = html("button", { type: "button", class: "link", click: () => (this.zoom(), this.plot.focus()) }, "Zoom out");
    this.element = [this.plot, this.readout, this.out];
  }

  merged(from, to) {
    const { rows, parts, longest, where } = this.series;
    const { firsts, lasts } = this.labels;
    const members = Array.from({ length: to - from }, (_, offset) => from + offset);
    const size = sum(members.map((at) => rows[at]));
    const mean = (values) => sum(members.map((at) => values[at] * rows[at])) / (size || 1);
    const worst = members.reduce((a, b) => (longest[b] > longest[a] ? b : a));
    const name = [...new Set([firsts[from], (lasts ?? firsts)[to - 1]])].join(" to ");
    const means = Object.entries(parts).map(([part, values]) => [part, mean(values)]);
    return { from, to, size, name, means, longest: longest[worst], where: (where ?? firsts)[worst] };
  }

  draw() {
    const [[from, to], width] = [this.range, widthOf(this.plot)];
    const size = Math.min(to - from, Math.max(8, Math.floor((width - 70) / LEAST_PITCH)));
    const edge = (index) => from + Math.floor((index * (to - from)) / size);
    this.bars = Array.from({ length: size }, (_, index) => this.merged(edge(index), edge(index + 1)));
    const highest = Math.max(1, ...this.bars.map((bar) => bar.longest));
    const levels = linearTicks(0, highest, 5).map((tick) => [tick / highest, time(tick, true)]);
    const { x, y, add, root } = frame(this.name, [], levels, { width, height: 230, left: 54 });
    const pitch = (x(1) - x(0)) / size;
    const thickness = Math.min(MOST_WIDTH, pitch * (pitch > 8 ? 0.8 : 0.9));
    this.targets = this.bars.map((bar, index) => {
      const left = x(0) + pitch * (index + 0.5) - thickness / 2;
      let below = 0;
      for (const [part, value] of bar.means.filter(([, value]) => value > 0)) {
        below += value / highest;
        add(box(left, y(below), thickness, y(0) - y(value / highest), `fill part ${part}`));
      }
      const [middle, top] = [left + thickness / 2, y(bar.longest / highest)];
      if (bar.size) add(line(middle, y(below), middle, top, "whisker"), line(left, top, left + thickness, top, "median"));
      const events = { mousemove: () => this.select(bar.from), click: () => this.enter(bar) };
      return fill(box(x(0) + pitch * index, y(1), pitch, y(0) - y(1), bar.to - bar.from > 1 ? "target pick" : "target"), events, []);
    });
    add(this.ticks(x(0), pitch, y(0) + 16), this.targets);
    this.plot.replaceChildren(root);
    this.out.hidden = to - from === this.labels.firsts.length;
    this.select(this.at);
  }

  // Numbered steps are known by their numbers.
  ticks(left, pitch, baseline) {
    const texts = this.bars.map((bar) => this.labels.firsts[bar.from].replace(/^.+(#\d+)$/, "$1").slice(0, 24));
    const room = 6.5 * Math.max(...texts.map((text) => text.length)) + 10;
    const stride = Math.ceil(room / pitch);
    const fits = (index) => index % stride === 0 && (!index || pitch * (texts.length - index - 0.5) + 20 > room / 2);
    return texts.map((text, index) => fits(index) && label(left + pitch * (index + 0.5), baseline, "middle", text));
  }

  // `at` is a position in the series. Without one, the readout is about all that is drawn.
  select(at) {
    const index = known(at) ? this.bars.findIndex((bar) => bar.from <= at && at < bar.to) : -1;
    [this.at, this.index] = [index < 0 ? null : at, index];
    this.targets.forEach((target, other) => target.classList.toggle("selected", other === index));
    const bar = this.bars[index] ?? this.merged(...this.range);
    const whole = sum(bar.means.map(([, value]) => value));
    const part = ([name, value]) => swatch(`${PARTS[name]} ${time(value)} (${((100 * value) / (whole || 1)).toFixed(0)}%)`, box(1, 0, 12, 12, `fill part ${name}`));
    const length = bar.size > 1 ? `longest ${time(bar.longest)}: ${bar.where}` : `length ${time(bar.longest)}`;
    const parts = bar.size ? [bar.means.map(part), swatch(length, line(0, 6, 16, 6, "median"))] : "no work";
    this.readout.replaceChildren(html("p", {}, html("strong", {}, bar.name), bar.size > 1 && html("span", { class: "soft" }, " mean per step and device")), html("div", { class: "legend" }, parts));
  }

  zoom(range = [0, this.labels.firsts.length]) {
    this.range = range;
    this.draw();
  }

  // Zooms in on a merged bar and its neighbours.
  enter(bar) {
    if (!bar || bar.to - bar.from < 2) return;
    const margin = Math.floor((this.range[1] - this.range[0]) / 40);
    this.zoom([Math.max(0, bar.from - margin), Math.min(this.labels.firsts.length, bar.to + margin)]);
  }

  // Selects one position, and zooms in until it has a bar of its own.
  show(at) {
    this.at = at;
    this.zoom();
    while (this.bars[this.index].to - this.bars[this.index].from > 1) this.enter(this.bars[this.index]);
  }

  press(event) {
    const go = (index) => this.select(this.bars[Math.max(0, Math.min(this.bars.length - 1, index))].from);
    act(event, {
      ArrowRight: () => go(this.index + 1),
      ArrowLeft: () => go(this.index - 1),
      Home: () => go(0),
      End: () => go(Infinity),
      Enter: () => this.enter(this.bars[this.index]),
      Escape: () => ((this.at = null), this.zoom()),
    });
  }
}
