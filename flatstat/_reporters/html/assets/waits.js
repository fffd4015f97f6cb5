// Which rank the others wait for: maps of the ranks' waits, and the causes.

const LINKS = { operator: "up to the operator", launch: "to its launch", start: "to the task's start", task: "in tasks" };
const ranksOf = ({ first, last }) => (first === last ? `rank ${first}` : `ranks ${first}–${last}`);

// A line for each rank or band of ranks, whose cells are coloured by the time that it waited.
class WaitMap {
  constructor(name, late) {
    Object.assign(this, { name, late });
    this.plot = html("div", { class: "cursor", tabindex: 0, role: "group", "aria-label": name, keydown: (event) => this.press(event) });
    this.readout = html("div", { class: "readout", "aria-live": "polite" });
    this.element = [this.plot, this.readout];
  }

  // `headers` label the columns. `describe` tells of a column and a time in it, and `enter` opens one.
  load(map) {
    Object.assign(this, { map, at: null });
    this.draw();
  }

  draw() {
    const { lines, headers, enter } = this.map;
    const isLate = ({ first, last }) => first === last && this.late.includes(first);
    const texts = lines.map((each) => ranksOf(each) + (isLate(each) ? ", late" : ""));
    const [left, width] = [6.2 * Math.max(...texts.map((text) => text.length)) + 10, widthOf(this.plot)];
    const [pitch, height] = [(width - left) / headers.length, Math.max(12, Math.min(26, 208 / lines.length))];
    this.most = Math.max(0, ...lines.flatMap((each) => each.waited));
    const gap = pitch > 8 ? 1 : 0;
    const cell = (waited, row, column) => {
      const shade = known(waited) ? `fill:color-mix(in srgb, var(--bad) ${(100 * waited) / (this.most || 1)}%, var(--hover))` : "fill:transparent";
      const events = { mousemove: () => this.select([row, column]), click: () => enter?.(column) };
      return fill(box(left + column * pitch, row * height, pitch - gap, height - 1, enter ? "cell pick" : "cell"), { style: shade, ...events }, []);
    };
    const bottom = lines.length * height;
    const room = Math.floor(pitch / 6);
    const cut = (text) => (!enter || text.length <= room ? text : room < 8 ? text.split(".")[0] : `${text.slice(0, room - 1)}…`);
    const stride = enter ? Math.ceil(14 / pitch) : Math.ceil((7 * headers.at(-1).length + 14) / pitch);
    this.cursor = box(0, 0, pitch - gap, height - 1, "selected");
    this.place = ([row, column]) => ({ x: left + column * pitch, y: row * height });
    const figures = [
      lines.map((each, row) => [
        label(left - 6, (row + 0.5) * height + 3, "end", texts[row], isLate(each) ? "late" : null),
        each.waited.map((waited, column) => cell(waited, row, column)),
      ]),
      headers.map((text, column) => column % stride === 0 && label(left + (column + 0.5) * pitch, bottom + 13, "middle", cut(text))),
      this.cursor,
    ];
    this.plot.replaceChildren(svg("svg", { viewBox: `0 0 ${width} ${bottom + 18}`, class: "chart" }, figures));
    this.select(this.at);
  }

  select(at) {
    this.at = at;
    fill(this.cursor, { visibility: at ? "visible" : "hidden", ...(at && this.place(at)) }, []);
    const key = html("div", { class: "legend" }, html("span", {}, "waited 0", html("i", { class: "shades" }), time(this.most)));
    if (!at) return this.readout.replaceChildren(key);
    const [line, column] = [this.map.lines[at[0]], at[1]];
    const waited = line.waited[column];
    const text = known(waited) ? ` waited ${time(waited)}${line.first === line.last ? "" : " on average"} ` : " took no part ";
    this.readout.replaceChildren(key, html("p", {}, html("strong", {}, ranksOf(line)), text, this.map.describe(column)));
  }

  press(event) {
    const within = (value, size) => Math.max(0, Math.min(size - 1, value));
    const move = (down, right) => () =>
      this.select(this.at ? [within(this.at[0] + down, this.map.lines.length), within(this.at[1] + right, this.map.headers.length)] : [0, 0]);
    const Enter = () => this.at && this.map.enter?.(this.at[1]);
    act(event, { ArrowDown: move(1, 0), ArrowUp: move(-1, 0), ArrowRight: move(0, 1), ArrowLeft: move(0, -1), Enter });
  }
}

function lateCallPanel(cause) {
  const links = "operator" in cause.links && Object.entries(cause.links).map(([link, lost]) => `${LINKS[link]} ${lost > 0 ? "+" : ""}${time(lost)}`);
  const content = [
    html("p", { class: "note" }, cause.message),
    links && remark(`By link: ${links.join(", ")}.`),
    cause.chain.length > 0 && remark("It idled longest before ", cause.chain.map((name, index) => [index ? " › " : "", nameOf(name)])),
    growthListing(cause.rows, `rank ${cause.waiter}`),
  ];
  const call = [`to call ${cause.call} of `, nameOf(cause.name), cause.group && ` in group ${cause.group}`];
  return broad(panel(`Rank ${cause.rank} came ${time(cause.wait)} after rank ${cause.waiter}`, call, content));
}

VIEWS.waits = (data, { section, summary }) => {
  const { counts, maps, overview } = data;
  summary.textContent = `${plural(counts.calls, "collective call")} matched on ${plural(counts.ranks, "rank")}`;
  const [all, one] = [overview && new WaitMap("Waits by collective", data.late), new WaitMap("Waits by call", data.late)];
  const doubt = html("p", { class: "note" });
  const choose = (index) => {
    const { lines, firsts, sizes, calls, doubtful } = maps[index];
    const describe = (column) => (sizes[column] > 1 ? `per call, in the ${count(sizes[column])} calls from call ${firsts[column]} on` : `in call ${firsts[column]}`);
    choice.selectedIndex = index;
    doubt.textContent = doubtful ? `The match is doubtful in ${count(doubtful)} of its ${plural(calls, "call")}.` : "";
    one.load({ lines, headers: firsts.map(String), describe });
  };
  const choice = menu("Collective", maps.map((each) => each.name[0]), choose);
  const causes = data.causes.map(lateCallPanel);
  const notes = [
    "The rank that comes last waits least, so its line has the least colour",
    "caused: the longest wait, summed over the calls to which the rank came last",
    overview?.leftOut > 0 && `The map leaves out the ${plural(overview.leftOut, "collective")} with the least waiting`,
    maps.length < counts.collectives && `The list has the ${maps.length} costliest of ${count(counts.collectives)} collectives`,
    `Keys: arrows move${all ? ", Enter open a collective" : ""}`,
  ];
  const content = [
    verdicts(data.verdict),
    maps.length > 0 && panels(all && broad(panel("By collective", "each rank's whole wait", all.element)), broad(panel("By call", choice, one.element, doubt))),
    panels(panel("Ranks", "by the wait that they caused", rowListing(data.table, FIRST_ROWS, ["waited", "caused"])), causes),
    html("p", { class: "footnote" }, dotted(...notes)),
  ];
  section.append(html("div", { class: "card stack" }, content));
  if (!maps.length) return null;
  choose(0);
  all?.load({
    lines: overview.lines,
    headers: overview.names.map(([short], index) => `${index + 1}. ${short}`),
    describe: (column) => ["in ", nameOf(overview.names[column])],
    enter: (column) => known(overview.maps[column]) && choose(overview.maps[column]),
  });
  for (const map of [all, one].filter(Boolean)) followWidth(map.plot, () => map.draw());
  return ({ rank }) => {
    const first = all ?? one;
    const row = first.map.lines.findIndex((line) => line.first <= rank && rank <= line.last);
    if (row >= 0) first.select([row, 0]);
    first.plot.focus({ preventScroll: true });
    pointOut(causes[data.causes.findIndex((cause) => cause.rank === rank)]);
  };
};
