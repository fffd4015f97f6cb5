// The report of a profile.

const has = ({ entries }, name) => entries.some(({ row }) => known(row[name]));
const areSamples = (data) => data.metric === "value"; // of counters, whose total seldom means anything
const nounOf = (data) => (areSamples(data) ? "sample" : "call");
const amount = (row, name) => quantity(row[name], row.unit);

const column = (name, cell, extra) => ({ name, header: name, value: ({ row }) => row[name], cell, ...extra });
const SPARE = { max: 1, std: 3, self: 4, mean: 6, plot: 7 };
const SPARE_IN_TREE = { max: 1, percent: 2, std: 3, mean: 4, plot: 7, self: 8 };

function mark(row, percentile) {
  if (!known(row[percentileName(percentile)])) return "";
  return row.estimated ? "~" : tooFew(percentile, row.count) ? "*" : "";
}

function percentileColumn(percentile) {
  const name = percentileName(percentile);
  return column(name, ({ row }) => {
    const sign = mark(row, percentile);
    return sign ? html("span", { class: "soft" }, sign + amount(row, name)) : amount(row, name);
  });
}

function shareCell({ row }) {
  if (!known(row.percent)) return MISSING;
  return [row.percent > 0 && row.percent < 0.05 ? "<0.1" : row.percent.toFixed(1), meter(row.percent / 100, "share")];
}

function profileColumns(data) {
  const { entries } = data;
  const spare = data.tree ? SPARE_IN_TREE : SPARE;
  const amountColumn = (name) => column(name, ({ row }) => amount(row, name), { spare: spare[name] });
  const axes = sharedAxes(entries, (row) => ["min", "max", "mean", ...PERCENTILES].map((name) => row[name]));
  // Two counters have nothing to do with each other, so each has an axis of its own.
  const axisOf = (row) => (areSamples(data) ? axis(row.min, row.max, false) : axes.get(row.unit));
  const plot = ({ row }) => strip(axisOf(row), (scale) => whiskers((name) => row[name], scale, 14.5, 10, ""));
  const asked = data.columns.filter((name) => name.startsWith("db:"));
  const valued = [
    column("count", ({ row }) => count(row.count)),
    !areSamples(data) && amountColumn("total"),
    entries.some(({ row }) => row.self !== row.total) && amountColumn("self"),
    { ...amountColumn("device work"), header: "device", help: "The device work in this branch, which is no part of the host's times" },
    column("percent", shareCell, { header: "%", spare: spare.percent, help: "Share of the self time on the row's side, host or device. An overlay has none" }),
    ...["mean", "std"].map(amountColumn),
    ...settings.percentiles.map(percentileColumn),
    amountColumn("max"),
    column("imbalance", ({ row }) => (known(row.imbalance) ? `${row.imbalance.toFixed(2)}×` : MISSING)),
    column("worst_rank", ({ row }) => row.worst_rank ?? MISSING, { header: "worst rank", help: "The rank with the greatest total" }),
    ...asked.map((name) => column(name, ({ row }) => metricText(row[name]))),
  ].filter((each) => each && has(data, each.name));
  const plotIndex = valued.findLastIndex((each) => ["count", "total", "self", "device work", "percent"].includes(each.name)) + 1;
  valued.splice(plotIndex, 0, { header: areSamples(data) ? "min to max" : stripHeader(axes), text: true, style: "plot", cell: plot, spare: spare.plot });
  return [...(data.tree ? [pathColumn()] : keyColumns(data)), ...unitColumns(data), ...valued];
}

const metricText = (value) => (typeof value === "string" ? value : number(value));

function errorText({ error, estimated }, picture) {
  if (estimated) return "estimated from the mean and std";
  if (picture === null) return null;
  return error === 0 ? "exact" : known(error) ? `within ${(100 * error).toPrecision(2)}%` : "approximate";
}

function shapeNote({ peaks, skew, row }, noun) {
  const texts = peaks?.map(([value, share]) => `${Math.round(100 * share)}% near ${quantity(value, row.unit)}`);
  if (texts) return html("p", { class: "note" }, `The ${noun}s fall into ${peaks.length} peaks: ${texts.join(", ")}.`);
  return skew && html("p", { class: "note" }, `The ${noun}s have a long tail of ${skew > 0 ? "high" : "low"} values.`);
}

function callPanels(data, entry) {
  const { picture, row } = entry;
  if (!picture) return withoutPicture(data, entry);
  const marks = ["mean", "p50", ...PERCENTILES.slice(-1)].map((name) => [name, row[name]]);
  const dots = [...settings.percentiles].sort((a, b) => a - b).map((each) => [each, row[percentileName(each)]]);
  return distributionPanels(entry, [""], { marks, dots });
}

function rankPanel({ ranks, row }) {
  if (!ranks) return null;
  const quantiles = ["least", "median", "greatest"].map((name, index) => [name, quantity(ranks.quantiles[index], row.unit)]);
  const worst = known(row.imbalance) ? `${row.worst_rank}, at ${row.imbalance.toFixed(2)}× the mean` : row.worst_rank;
  return panel(
    "Ranks",
    `totals of ${plural(callsIn(ranks.picture.sides[0]), "rank")}`,
    histogram(ranks.picture, row.unit, [""], { noun: "rank" }),
    facts([...quantiles, ["worst rank", worst]]),
  );
}

function slowestPanel(data, { slowest, row }) {
  if (!slowest) return null;
  const severalFiles = new Set(data.entries.flatMap((entry) => entry.slowest ?? []).map((call) => call.rank + call.file)).size > 1;
  const fileName = ({ file }) => html("span", { title: file }, file.split("/").at(-1));
  const columns = [
    [data.metric, (call) => quantity(call.value, row.unit)],
    ["start (ns)", (call) => call.start],
    ...(severalFiles ? [["rank", (call) => call.rank], ["file", fileName, "text wrap"]] : []),
    ["where", (call) => call.thread, "text wrap"],
  ];
  const calls = panel(areSamples(data) ? "Greatest samples" : "Slowest calls", null, listing(slowest, ...columns));
  return severalFiles ? broad(calls) : calls;
}

function linkPanels(data, entry) {
  const { linked, row } = entry;
  if (!linked) return null;
  const { metrics, instructions, workload } = linked;
  const levels = levelsOf(entry);
  const dispatches = [
    { name: "Dispatches", value: row.db_count, unit: "" },
    { name: "Median duration", value: quantity(row.db_p50, isTime(row.unit) ? row.unit : settings.unit ?? "ns"), unit: "" },
  ].filter((each) => known(each.value) && each.value !== MISSING);
  const metricColumns = [
    ["metric", (each) => each.name, "text wrap"],
    ["value", (each) => metricText(each.value)],
    ["unit", (each) => each.unit ?? "", "text soft"],
  ];
  const instructionColumns = [
    ["samples", (each) => count(each.samples)],
    ["instruction", (each) => each.instruction, "text wrap code"],
    ["source", (each) => each.source, "text wrap"],
    ["stall", (each) => each.stall, "text"],
  ];
  return [
    levels.length > 0 &&
      panel("Roofline", `${digits(row.gflops)} GFLOP/s`, roofline([entry], levels, data.ceilings[workload]), entry.bound && html("p", { class: "note" }, entry.bound)),
    panel("Metrics", dotted(workload, linked.architecture), listing([...dispatches, ...metrics], ...metricColumns)),
    instructions.length > 0 &&
      broad(panel("Hottest instructions", null, listing(instructions.slice(0, 5), ...instructionColumns))),
  ];
}

function profileSheet(data, entry) {
  const { row } = entry;
  const path = data.tree && html("code", {}, lineage(entry).map((each) => each.name).join(" › "));
  if (entry.isBare) return [path, html("p", { class: "soft" }, "It has no selected calls of its own.")];
  const outer = row.outer_total !== row.total ? [["without recursion", amount(row, "outer_total")]] : [];
  return [
    path ?? fullName(entry),
    facts([
      ...otherKeys(data, entry),
      ...["self", "mean", "std", "min", "max"].map((name) => [name, amount(row, name)]),
      ...outer,
      ["percentiles", errorText(row, entry.picture)],
      ["link", ["host", "overlay"].includes(entry.side) ? null : row.link],
    ]),
    shapeNote(entry, nounOf(data)),
    panels(callPanels(data, entry), entry.causes && causePanels(entry), rankPanel(entry), linkPanels(data, entry), slowestPanel(data, entry)),
  ];
}

function profileLegend(data) {
  const band = (style, a, b) => swatch(`${a}–${b}`, box(0, 1, 16, 10, `series band ${style}`));
  const pictured = PERCENTILES.filter((name) => has(data, name));
  return [
    has(data, "min") && swatch("min–max", line(0, 6, 16, 6, "whisker")),
    pictured.length > 1 && band("", pictured[0], pictured.at(-1)),
    pictured.length > 3 && band("inner", pictured[1], pictured.at(-2)),
    has(data, "p50") && swatch("p50", line(8, 0, 8, 12, "median")),
    has(data, "mean") && swatch("mean", diamond(8, 6)),
  ];
}

VIEWS.profile = (data, view) => {
  unpack(data);
  const [rows, noun] = [[...data.entries], nounOf(data)];
  if (data.tree) data.roots = plantTree(data);
  const reveal = (entry) => table.reveal(entry);
  if (data.tree) new FlameGraph(data, view.section, reveal);
  const marked = (sign) => rows.some(({ row }) => settings.percentiles.some((each) => mark(row, each) === sign));
  const leftOut = data.tree?.leftOut && `${plural(data.tree.leftOut, "light path")} left out; --by path -o tree.html has all`;
  const table = new (data.tree ? TreeTable : Table)(data, view, {
    columns: profileColumns(data),
    filters: [...SIDE_FILTERS, ["Linked", (entry) => Boolean(entry.linked)]],
    sheet: (entry) => profileSheet(data, entry),
    sortedBy: data.tree && data.sort === "total" ? null : data.sort,
    legend: profileLegend(data),
    summary: [`${data.metric} per ${noun}`, leftOut || (has(data, "count") && plural(sum(rows.map(({ row }) => row.count ?? 0)), noun))],
    footnotes: [
      marked("*") && `* Too few ${noun}s to trust this percentile`,
      marked("~") && "~ Estimated, not measured",
      areSamples(data) && "Every sample weighs the same",
      rows.length > data.fineRows &&
        `Rows past the ${count(data.fineRows)}th have coarser charts, and no peaks or slowest calls; flatstat show --name gives those`,
    ],
  });
  const [roofs] = rooflineCards(data, view.section, reveal);
  if (roofs) {
    roofs.id = "roofline";
    view.summary.append(" · ", html("a", { href: "#roofline" }, "roofline"));
  }
  if (rows[0]?.isOpen) table.open(rows[0]); // the row of `flatstat show`
  return ({ row }) => known(row) && reveal(rows[row]);
};
