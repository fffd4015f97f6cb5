// The call tree as a flame graph, with callers above their callees. A frame is as wide as its branch weighs.

const FRAME = 20; // pixels from one level to the next
const LEAST_FRAME = 2; // a narrower one is drawn only after a zoom
const TAIL = PERCENTILES.at(-1);
const LONG_TAIL = 2; // times the median

class FlameGraph {
  // `reveal` opens an entry's row in the table.
  constructor({ roots, entries }, section, reveal) {
    // Trees in different units have nothing in common, so each is a choice of its own.
    const units = [...new Set(roots.map(({ row }) => row.unit))];
    const wholes = units.flatMap((unit) =>
      ["host", "device"].map((side) => {
        const children = roots.filter((root) => root.row.unit === unit);
        const weights = { [side]: sum(children.map((root) => root.weights[side])) };
        const name = `${side === "host" ? "Host" : "Device"} ${isTime(unit) ? "time" : unit || "total"}`;
        return { name, short: name, side, children, weights, row: { unit }, isBare: true };
      }),
    ).filter((whole) => whole.weights[whole.side] > 0);
    if (!wholes.length) return;
    Object.assign(this, { reveal, whole: wholes[0], top: wholes[0], at: wholes[0] });
    this.plot = html("div", { class: "flames cursor", tabindex: 0, role: "group", "aria-label": "Flame graph", keydown: (event) => this.press(event) });
    this.readout = html("div", { class: "readout", "aria-live": "polite" });
    const group = html("div", { class: "choices", role: "group", "aria-label": "Width" });
    const key = (text, style) => html("span", {}, html("i", { class: `frame ${style}` }), text);
    const legend = [key("host", ""), key("device", "device"), entries.some(hasLongTail) && key(`${TAIL} is ${LONG_TAIL}× p50 or more`, "tail")];
    const toolbar = html(
      "div",
      { class: "toolbar" },
      html("h3", {}, "Flame graph"),
      choices(group, wholes.map((whole) => [whole.name, whole]), (whole) => this.zoom((this.whole = whole))),
      html("div", { class: "legend" }, legend),
    );
    const keys = html("p", { class: "footnote" }, "Click a frame to zoom in, and one above it to zoom out · Keys: arrows move, Enter zoom in, Esc zoom out");
    section.append(html("div", { class: "card" }, toolbar, html("div", { class: "stack" }, this.plot, this.readout, keys)));
    followWidth(this.plot, () => this.draw());
  }

  weight(entry) {
    return entry.weights[this.whole.side];
  }

  parentOf(entry) {
    return entry === this.whole ? null : entry.parent ?? this.whole;
  }

  zoom(entry) {
    this.top = this.at = entry;
    this.draw();
  }

  draw() {
    const [scale, pixels] = [1 / this.weight(this.top), widthOf(this.plot)];
    const above = this.top === this.whole ? [] : [this.whole, ...lineage(this.top.parent)];
    this.frames = new Map(above.map((entry, level) => [entry, this.frame(entry, level, 0, 1, pixels)]));
    const pending = [[this.top, above.length, 0]];
    while (pending.length) {
      let [entry, level, left] = pending.pop();
      this.frames.set(entry, this.frame(entry, level, left, scale * this.weight(entry), pixels));
      for (const child of entry.children.toSorted((a, b) => this.weight(b) - this.weight(a))) {
        if (scale * this.weight(child) * pixels >= LEAST_FRAME) pending.push([child, level + 1, left]);
        left += scale * this.weight(child);
      }
    }
    const frames = [...this.frames.values()];
    const height = FRAME * frames.reduce((levels, frame) => Math.max(levels, frame.level + 1), 1);
    this.plot.replaceChildren(html("div", { style: `height:${height}px` }, frames));
    this.select(this.frames.has(this.at) ? this.at : this.top);
  }

  frame(entry, level, left, share, pixels) {
    const { row } = entry;
    const percentiles = [...new Set(["p50", TAIL])].filter((name) => row.count > 1 && known(row[name]));
    const numbers = percentiles.map((name) => `${name} ${markedAmount(row, name)}`).join(" · ");
    const style = `top:${level * FRAME}px;left:${100 * left}%;width:${100 * share}%`;
    const kinds = ["frame", entry.side === "device" && "device", hasLongTail(entry) && "tail", entry.isBare && "bare"];
    const events = { click: () => this.zoom(entry), mousemove: () => this.select(entry) };
    const text = share * pixels > 24 && [entry.short, numbers && share * pixels > 6 * (entry.short.length + numbers.length) && html("small", {}, numbers)];
    return Object.assign(html("div", { class: kinds.filter(Boolean).join(" "), style, ...events }, text), { level, left });
  }

  select(entry) {
    this.frames.get(this.at)?.classList.remove("selected");
    this.frames.get((this.at = entry)).classList.add("selected");
    const { row } = entry;
    const share = `${quantity(this.weight(entry), row.unit)} (${percentText(this.weight(entry) / this.weight(this.whole))})`;
    const own = entry.isBare ? [] : [["count", count(row.count)], ...["self", ...PERCENTILES, "max"].map((name) => [name, markedAmount(row, name)])];
    const link = !entry.isBare && html("button", { type: "button", class: "link", click: () => this.reveal(entry) }, "Open its row");
    this.readout.replaceChildren(html("p", { class: "named" }, html("strong", { title: entry.name }, entry.name), link), facts([[this.whole.name.toLowerCase(), share], ...own]));
  }

  press(event) {
    const go = (entry) => entry && (this.select(entry), this.frames.get(entry).scrollIntoView({ block: "nearest" }));
    const inOrder = (test) => [...this.frames].filter(test).sort((a, b) => a[1].left - b[1].left).map(([entry]) => entry);
    const level = inOrder(([, frame]) => frame.level === this.frames.get(this.at).level);
    act(event, {
      ArrowDown: () => go(inOrder(([entry]) => this.parentOf(entry) === this.at)[0]),
      ArrowUp: () => go(this.parentOf(this.at)),
      ArrowRight: () => go(level[level.indexOf(this.at) + 1]),
      ArrowLeft: () => go(level[level.indexOf(this.at) - 1]),
      Enter: () => this.zoom(this.at),
      Escape: () => this.zoom(this.whole),
    });
  }
}

// A percentile of too few calls is no evidence.
const hasLongTail = ({ row }) => row.p50 > 0 && row[TAIL] >= LONG_TAIL * row.p50 && !mark(row, Number(TAIL.slice(1)));
const markedAmount = (row, name) => (PERCENTILES.includes(name) ? mark(row, Number(name.slice(1))) : "") + amount(row, name);
