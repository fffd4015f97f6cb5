// The report of a comparison.

const SIDES = ["base", "new"];
const VERDICTS = ["pass", "unjudged", "unsure", "fail"];
const LISTED_FAILURES = 5;
const FOREST = 130; // the width of an interval's plot

const field = (row, statistic, name) => row[`${statistic}_${name}`];
const sideAmount = (row, statistic, side) =>
  statistic === "count" ? count(field(row, statistic, side)) : quantity(field(row, statistic, side), row.unit);

function signed(change) {
  if (!known(change)) return MISSING;
  if (change >= 900) return `×${number(1 + change / 100)}`;
  return change === 0 ? "0%" : `${change > 0 ? "+" : "−"}${Math.abs(change).toFixed(change < 99.95 ? 1 : 0)}%`;
}

// 1 or -1 if the whole interval lies on that side of no change, else 0.
function direction(row, statistic) {
  const [low, high] = [field(row, statistic, "low"), field(row, statistic, "high")];
  return Number(known(low) && low > 0) - Number(known(high) && high < 0);
}

function tone(row, statistic) {
  const sign = direction(row, statistic);
  if (!sign) return "soft";
  return statistic === "count" || !isTime(row.unit) ? "" : sign > 0 ? "worse" : "better"; // more is not always worse
}

function intervalText(row, statistic) {
  const [change, low, high] = ["change", "low", "high"].map((name) => field(row, statistic, name));
  if (!known(low)) return known(change) ? "cannot be judged" : "";
  return low === high ? "exact" : `${signed(low)} to ${known(high) ? signed(high) : "any"}`;
}

function changeCell(row, statistic) {
  const change = field(row, statistic, "change");
  const doubt = known(change) && !known(field(row, statistic, "low")) ? "?" : "";
  return html("span", { class: tone(row, statistic), title: intervalText(row, statistic) }, signed(change) + doubt);
}

const badge = (text) => text && html("span", { class: `badge ${text}` }, text);

function comparisonColumns(data) {
  const { entries } = data;
  const plotted = ["mean", ...PERCENTILES];
  const axes = sharedAxes(entries, (row) => plotted.flatMap((name) => SIDES.map((side) => field(row, name, side))));
  const plot = ({ row }) =>
    strip(axes.get(row.unit), (scale) =>
      SIDES.map((side, index) => whiskers((name) => field(row, name, side), scale, 9 + 11 * index, 7, side)),
    );
  const greatest = new Map();
  for (const { row } of entries) greatest.set(row.unit, Math.max(greatest.get(row.unit) ?? 0, Math.abs(row.delta ?? 0)));
  const delta = ({ row }) => {
    if (!known(row.delta)) return MISSING;
    const text = (row.delta > 0 ? "+" : row.delta < 0 ? "−" : "") + quantity(Math.abs(row.delta), row.unit);
    const share = Math.abs(row.delta) / (greatest.get(row.unit) || 1);
    return html("span", { class: row.status === "both" ? tone(row, data.mainStatistic) : null }, text, meter(share, ""));
  };
  const total = (side) => ({
    header: side,
    help: `The ${data.mainStatistic} of a run on the ${side} side`,
    cell: ({ row }) => (row.status === (side === "base" ? "added" : "removed") ? badge(row.status) : sideAmount(row, data.mainStatistic, side)),
    value: ({ row }) => field(row, data.mainStatistic, side),
  });
  const essential = ["count", data.mainStatistic, "p50", PERCENTILES.at(-1), ...data.gated];
  const change = (statistic) => ({
    header: statistic,
    help: `The change in ${statistic}`,
    spare: essential.includes(statistic) ? undefined : statistic === "mean" ? 1 : 3,
    cell: ({ row }) => changeCell(row, statistic),
    value: ({ row }) => field(row, statistic, "change"),
  });
  const gate = { header: "gate", cell: ({ row }) => badge(row.gate), value: ({ row }) => VERDICTS.indexOf(row.gate) };
  return [
    ...keyColumns(data),
    ...unitColumns(data),
    ...(known(data.passed) ? [gate] : []),
    ...SIDES.map(total),
    { header: "delta", help: `New ${data.mainStatistic} less base ${data.mainStatistic}`, cell: delta, value: ({ row }) => row.delta },
    { header: stripHeader(axes), text: true, style: "plot", cell: plot, spare: 7 },
    ...data.statistics.map(change),
  ];
}

// Each interval as a bar on one logarithmic axis of ratios, with a line at no change.
function forest(data, row) {
  const ratios = (statistic) => ["low", "change", "high"].map((name) => field(row, statistic, name));
  const logs = data.statistics.flatMap(ratios).filter((each) => known(each) && each > -100).map((each) => Math.log1p(each / 100));
  const scale = axis(Math.min(-0.05, ...logs), Math.max(0.05, ...logs), false);
  const x = (percent) => 4 + (FOREST - 8) * scale.fraction(Math.log1p(Math.max(-1, percent / 100)));
  return (statistic) => {
    const [low, change, high] = ratios(statistic);
    return svg(
      "svg",
      { width: FOREST, height: 17, class: `change ${tone(row, statistic)}`, "aria-hidden": true },
      line(x(0), -3, x(0), 20, "whisker"),
      known(low) && line(x(low), 9, x(high ?? Infinity), 9, "stroke"),
      known(change) && svg("circle", { cx: x(change), cy: 9, r: 3, class: "fill" }),
    );
  };
}

const sideLegend = () => SIDES.map((side) => swatch(side, box(0, 1, 16, 10, `series band inner ${side}`)));

function comparisonSheet(data, entry) {
  const { row } = entry;
  const values = listing(
    data.statistics,
    ["", (statistic) => statistic, "text soft"],
    ...SIDES.map((side) => [side, (statistic) => sideAmount(row, statistic, side)]),
    ["change", (statistic) => changeCell(row, statistic)],
    ["95% interval", (statistic) => intervalText(row, statistic), "soft"],
    ["", forest(data, row), "forest"],
  );
  const legend = () => html("div", { class: "legend" }, sideLegend());
  const charts = entry.picture ? distributionPanels(entry, SIDES, { legend }) : withoutPicture(data, entry);
  return [
    fullName(entry),
    facts([...otherKeys(data, entry), ["gate", row.gate && [badge(row.gate), " ", row.reason]]]),
    html("div", { class: "panels" }, broad(panel("Changes", null, values, row.note && html("p", { class: "soft" }, row.note))), charts),
  ];
}

// Under the verdict: by how much each of the first rows failed.
function failures(data, failed, reveal) {
  const item = (entry) => {
    const { row } = entry;
    const statistics = data.gated.filter((statistic) => `; ${row.reason}`.includes(`; ${statistic}: `));
    const amounts = (statistic) => SIDES.map((side) => sideAmount(row, statistic, side)).join(" → ");
    const change = (statistic) => (known(field(row, statistic, "change")) ? ` (${signed(field(row, statistic, "change"))})` : "");
    const name = html("button", { type: "button", class: "link", click: () => reveal(entry) }, entry.labels[0]);
    return html("li", {}, name, `: ${statistics.map((each) => `${each} ${amounts(each)}${change(each)}`).join(", ")}`);
  };
  const more = failed.length > LISTED_FAILURES && html("li", {}, `and ${count(failed.length - LISTED_FAILURES)} more, under the filter Failed`);
  return failed.length > 0 && html("ul", {}, failed.slice(0, LISTED_FAILURES).map(item), more);
}

VIEWS.comparison = (data, view) => {
  unpack(data);
  const hasFailed = ({ row, doubtful }) => row.gate === "fail" || Boolean(data.failUnsure && doubtful);
  // The total also moves with the number of calls, so it is the mean that tells whether they take longer.
  const moved = (sign) => ({ row }) => isTime(row.unit) && direction(row, "mean") === sign;
  const recounted = (sign) => ({ row }) => row.status === "both" && Math.sign(row.count_new - row.count_base) === sign;
  const table = new Table(data, view, {
    columns: comparisonColumns(data),
    filters: [
      ["Failed", hasFailed],
      ["Unsure", ({ row, doubtful }) => row.gate === "unsure" || Boolean(doubtful)],
      ["Slower", moved(1)],
      ["Faster", moved(-1)],
      ["More calls", recounted(1)],
      ["Fewer calls", recounted(-1)],
      ["Added", ({ row }) => row.status === "added"],
      ["Removed", ({ row }) => row.status === "removed"],
      ...SIDE_FILTERS,
    ],
    sheet: (entry) => comparisonSheet(data, entry),
    legend: [sideLegend(), PERCENTILES.length > 1 && html("span", {}, `${PERCENTILES[0]}–${PERCENTILES.at(-1)}`)],
    summary: [`${data.metric} per call`, `${plural(data.runs[0], "base run")}, ${plural(data.runs[1], "new run")}`, `by the change in ${data.mainStatistic}`],
    footnotes: [
      "Grey: could be chance, however large, since the calls are few or vary much. An open row has the 95% interval",
      "? Too few calls to judge, or calls not recorded",
      data.entries.length > data.fineRows && `Rows past the ${count(data.fineRows)}th have coarser charts`,
    ],
  });
  if (byId("verdict")) fill(byId("verdict"), {}, [failures(data, data.entries.filter(hasFailed), (entry) => table.reveal(entry))]);
};
