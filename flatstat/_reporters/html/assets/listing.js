// The rows of any table, as they are.

const FIRST_ROWS = 8;
const COUNTED = ["calls", "last", "doubtful", "distinct"];

// `times` names the columns that hold nanoseconds.
function rowListing({ columns, rows, leftOut }, first, times = []) {
  const format = (name) => (times.includes(name) ? time : COUNTED.includes(name) ? count : String);
  const cell = (name, index) => (row) => (known(row[index]) ? format(name)(row[index]) : null);
  const style = (index) => (rows.some((row) => typeof row[index] === "string") ? "text wrap" : null);
  const listed = (size) => listing(rows.slice(0, size), ...columns.map((name, index) => [name, cell(name, index), style(index)]));
  const holder = html("div", { class: "scrolling", tabindex: -1 }, listed(first));
  const click = (event) => {
    holder.replaceChildren(listed(rows.length));
    fill(holder, { tabindex: 0 }, []).focus();
    event.target.remove();
  };
  return [
    holder,
    rows.length > first && html("button", { type: "button", class: "link", click }, `Show all ${count(rows.length)} rows`),
    leftOut > 0 && remark(`${plural(leftOut, "more row")} left out; -o FILE.csv writes all.`),
  ];
}

VIEWS.listing = (data, { section, summary }) => {
  summary.textContent = plural(data.rows.length + data.leftOut, "row");
  section.append(html("div", { class: "card prose" }, rowListing(data, Infinity)));
};
