// Where the time of the steps went.

function timesPanel({ times, percentiles, steps }) {
  const headers = [...percentiles, "max"];
  const columns = headers.map((name, index) => [name, (each) => time(each.values[index])]);
  const name = (each) => html("span", { class: each.isPart ? "indented" : null }, each.name);
  const isOne = sum(steps.rows) === 1;
  const table = listing(times, ["", name, "text"], ...(isOne ? [["time", columns.at(-1)[1]]] : columns));
  return broad(panel("Per step and device", "the indented parts add up to the span of the device's work", table));
}

function slowStepPanel(step, namesRank) {
  const excess = step.length - step.usual_length;
  const parts = Object.entries(step.parts).filter(([, more]) => more >= excess / 10).sort((a, b) => b[1] - a[1]);
  const text = `Took ${time(step.length)}, usually ${time(step.usual_length)}${parts.length ? ": " : ""}`;
  const note = html("p", { class: "note" }, text + parts.map(([part, more]) => `${PARTS[part]} +${time(more)}`).join(", "));
  return broad(panel(step.step + (namesRank ? ` on rank ${step.rank}` : ""), "a slow step", note, growthListing(step.grew, "usually")));
}

VIEWS.steps = (data, { section, summary }) => {
  if (!data.steps) return void section.append(html("p", { class: "card prose" }, "No step has device work."));
  const { counts, singles } = data;
  summary.textContent = `${counts.steps ? plural(counts.steps, "step") : "the whole recording"} on ${plural(counts.ranks, "rank")}`;
  const inOrder = new Bars("Steps in order", data.steps, data.steps);
  const sideBySide = counts.devices > 1 && new Bars("Devices", data.devices, data.devices);
  const choose = (index) => {
    inOrder.series = singles[index - 1] ?? data.steps;
    inOrder.draw();
  };
  const choice = sideBySide && menu("Device", [`All ${count(counts.devices)} devices`, ...singles.map((each) => each.name)], choose);
  const partial = sideBySide && singles.length < counts.devices && `The list has ${singles.length} devices, with those that stand out; -o steps.csv has every row`;
  const slow = data.slowest.map((step) => slowStepPanel(step, counts.ranks > 1));
  const hasOrder = counts.steps > 1 || !sideBySide;
  const content = [
    verdicts(data.verdict),
    panels(
      hasOrder && fill(panel("Steps in order", choice, inOrder.element), { class: "panel major" }, []),
      sideBySide && broad(panel("Devices", "the mean step of each", sideBySide.element)),
    ),
    panels(timesPanel(data), slow),
    html("p", { class: "footnote" }, dotted("A step's length is its duration on the host or, if longer, its device's time", partial, "Keys: ← → move, Enter zoom in on a merged bar, Esc zoom out")),
  ];
  section.append(html("div", { class: "card stack" }, content));
  for (const chart of [hasOrder && inOrder, sideBySide].filter(Boolean)) followWidth(chart.plot, () => chart.draw());
  return ({ name }) => {
    const bar = new Map(data.slowBars).get(name);
    if (known(bar)) inOrder.show(bar);
    (hasOrder ? inOrder : sideBySide).plot.focus({ preventScroll: true });
    pointOut(slow[data.slowest.findIndex((step) => step.step === name)]);
  };
};
