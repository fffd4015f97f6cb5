// What the slow calls of a row have in common.

function causePanels({ causes, row }) {
  const values = causes.found.flatMap((cause) => cause.values);
  const scale = axisFor(values.flatMap((each) => ["median", ...PERCENTILES].map((name) => each[name])));
  const plot = (each) => strip(scale, () => whiskers((name) => each[name === "p50" ? "median" : name], scale, 14.5, 10, ""));
  const percentile = (name) => (each) => (name !== "p50" && tooFew(Number(name.slice(1)), each.count) ? "*" : "") + quantity(each[name], row.unit);
  const table = (cause) =>
    listing(
      cause.values,
      [cause.key, (each) => nameOf(each.value), "text wrap"],
      ["count", (each) => count(each.count)],
      [stripHeader(new Map([[row.unit, scale]])), plot, "text forest plotted"],
      ...PERCENTILES.map((name) => [name, percentile(name)]),
    );
  const part = (cause) => [
    html("p", { class: "note" }, cause.sentence),
    cause.alike.length > 0 && remark(`The same is said by ${cause.alike.join(", ")}.`),
    html("div", { class: "scrolling" }, table(cause)),
    cause.command && html("code", { class: "command" }, cause.command),
  ];
  const few = values.some((each) => settings.percentiles.some((point) => point !== 50 && tooFew(point, each.count)));
  const content = [causes.found.map((cause) => html("div", { class: "cause" }, part(cause))), few && remark("* Too few calls to trust this percentile"), causes.notes.map((note) => remark(note))];
  return fill(panel(causes.title, null, content), { class: "panel whole" }, []);
}
