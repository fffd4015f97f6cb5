// The table: sorting, searching, filtering, opening rows, and the keyboard.

const PAGE = 100; // rows drawn at a time; sorting and searching work on the data, so they see all
const SHARED_PAGE = 15; // at first, where other views follow
const TIGHT = [5.5, 7.5]; // the turns, among the columns' `spare`, at which long names are cut shorter

const overlayBadge = (data) => html("span", { class: "badge", title: data.overlay }, "overlay");
const SIDE_FILTERS = ["Device", "Host", "Overlay"].map((name) => [name, (entry) => entry.side === name.toLowerCase()]);

// Gives each entry its row, by the names of the columns.
function unpack({ entries, columns, keys }) {
  for (const entry of entries) {
    entry.row = Object.fromEntries(columns.map((name, index) => [name, entry.values[index]]));
    entry.labels ??= keys.map((key) => (key === "name" ? entry.readable : null) ?? String(entry.row[key]));
  }
}

function fullName(entry) {
  if (!known(entry.row.name)) return null;
  const recorded = entry.readable && !entry.row.name.startsWith(entry.readable) && html("span", { class: "soft" }, "\n", entry.row.name);
  return html("code", {}, entry.readable ?? entry.row.name, recorded);
}

const otherKeys = (data, { row, labels }) =>
  data.keys.map((key, index) => [key, key.startsWith("time:") ? labels[index] : row[key]]).filter(([key]) => key !== "name");

// An entry's `picture` is null where the calls were not recorded, and absent where the page left it out.
function withoutPicture(data, { picture }) {
  const unrecorded =
    "The input holds only totals, not single calls. For percentiles, record a Perfetto trace, " +
    "or set OMNITRACE_TIMELINE_PROFILE=ON (or ROCPROFSYS_, TIMEMORY_).";
  const leftOut = `Rows past the ${count(data.picturedRows)}th have no charts, to keep this page small. Choose fewer rows with --include.`;
  return panel("Distribution", null, remark(picture === null ? unrecorded : leftOut));
}

// A column has a `header` and a `cell` function. With `value` it can be sorted, and `text` aligns it left.
// With `spare` it is hidden on a narrow page, the lowest first; an open row then still has its value.
function keyColumns(data) {
  const { entries } = data;
  const distinct = (labels) => new Set(entries.map(labels)).size;
  const namesTell = distinct((entry) => entry.row.name) === distinct((entry) => `${entry.row.name}\n${entry.row.category}`);
  return data.keys.map((key, index) => ({
    name: key,
    header: key,
    text: true,
    style: index ? "key" : "",
    spare: index && key === "category" && namesTell ? 2 : undefined,
    cell: (entry) => (index || entry.side !== "overlay" ? entry.labels[index] : [overlayBadge(data), " ", entry.labels[0]]),
    value: (entry) => (typeof entry.row[key] === "string" ? entry.labels[index] : entry.row[key]),
  }));
}

function unitColumns({ entries }) {
  const needed = entries.some(({ row }) => row.unit && !isTime(row.unit));
  const cell = ({ row }) => (isTime(row.unit) ? "time" : row.unit);
  return needed ? [{ header: "unit", text: true, style: "soft", cell, value: cell }] : [];
}

class Table {
  // `filters` holds pairs of a label and a test; `sheet` gives what an open row shows; `legend` explains the plot.
  constructor(data, view, { columns, filters, sheet, sortedBy, legend, summary, footnotes }) {
    Object.assign(this, { data, columns, sheet, sorted: data.entries, filter: () => true, opened: new Set(), drawn: new Map() });
    this.firstPage = view.isAlone ? PAGE : SHARED_PAGE;
    this.headers = columns.map((column) => this.header(column));
    const first = sortedBy ? columns.findIndex((column) => column.name === sortedBy) : -1;
    this.headers[first]?.setAttribute("aria-sort", columns[first].text ? "ascending" : "descending");
    this.build(view, legend, footnotes);
    this.offer(filters);
    view.summary.textContent = dotted(...summary, data.omitted > 0 && `${plural(data.omitted, "row")} left out by --top`);
    document.addEventListener("keydown", (event) => this.press(event, view));
    this.draw();
    followWidth(this.scroller, () => this.fit());
  }

  build({ section, isFirst }, legend, footnotes) {
    const part = (name, tag, attributes, ...children) =>
      (this[name] = html(tag, { id: isFirst ? name : `${section.id}-${name}`, class: name, ...attributes }, children));
    const { data } = this;
    // Without `autocomplete`, Back would put the old text into the box above a table that shows every row.
    const search = { type: "search", placeholder: "Search rows ( / )", "aria-label": "Search rows", spellcheck: false, autocomplete: "off" };
    const more = () => this.focus(this.extend(this.drawn.size + 5 * this.firstPage));
    const notes = [
      ...footnotes,
      data.entries.length > data.picturedRows && `Rows past the ${count(data.picturedRows)}th have no charts`,
      data.entries.some(({ side }) => side === "overlay") && `Overlay: ${data.overlay}`,
      ...data.footnotes,
      `Keys: / search, ↑ ↓ move, Enter open${data.tree ? ", + − unfold and fold" : ""}`,
    ];
    this.body = html("tbody");
    this.hider = document.head.appendChild(html("style"));
    const toolbar = html(
      "div",
      { class: "toolbar" },
      part("search", "input", { ...search, input: () => this.draw() }),
      part("filters", "div", { class: "choices", role: "group", "aria-label": "Show only" }),
      part("shown", "output"),
      part("legend", "div", {}, legend),
    );
    const scroller = part("scroller", "div", {}, part("table", "table", {}, html("thead", {}, html("tr", {}, this.headers)), this.body));
    const footer = html("footer", {}, part("more", "button", { type: "button", class: "plain", click: more }), part("footnote", "p", {}, dotted(...notes)));
    section.append(part("rows", "div", { class: "card rows" }, toolbar, scroller, footer));
  }

  header(column) {
    const click = () => this.sort(column, cell);
    const content = column.value ? html("button", { type: "button", click }, column.header) : column.header;
    const style = column.style === "plot" ? "text plot" : column.text ? "text" : null;
    const cell = html("th", { scope: "col", class: style, title: column.help }, content);
    return cell;
  }

  offer(filters) {
    const { entries } = this.data;
    const counted = filters.map(([name, test]) => [name, test, entries.filter(test).length]);
    const useful = counted.filter(([, , size]) => size > 0 && size < entries.length);
    if (!useful.length) return;
    const options = [["All", this.filter], ...useful.map(([name, test, size]) => [`${name} ${count(size)}`, test])];
    choices(this.filters, options, (test) => {
      this.filter = test;
      this.draw();
    });
  }

  sort(column, header) {
    const before = header.getAttribute("aria-sort");
    const ascending = before ? before === "descending" : column.text;
    for (const other of this.headers) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    const { compare } = new Intl.Collator("en", { numeric: true });
    const order = (a, b) => (typeof a === "string" ? compare(a, b) : a - b) * (ascending ? 1 : -1);
    const valued = this.data.entries.map((entry) => [column.value(entry), entry]);
    valued.sort(([a], [b]) => (known(a) && known(b) ? order(a, b) : known(b) - known(a))); // gaps go last
    this.sorted = valued.map(([, entry]) => entry);
    this.draw();
  }

  draw() {
    const { entries, keys } = this.data;
    const words = this.search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const text = (entry) =>
      (entry.text ??= [...keys.map((key) => entry.row[key]), ...entry.labels, entry.readable].join("\n").toLowerCase());
    const found = this.sorted.filter((entry) => this.filter(entry) && words.every((word) => text(entry).includes(word)));
    this.matches = this.arrange(found);
    this.drawn.clear();
    this.body.replaceChildren();
    this.extend(this.firstPage);
    if (!this.matches.length) {
      const message = entries.length ? "No row matches." : "There are no rows.";
      this.body.append(html("tr", {}, html("td", { class: "empty", colspan: this.columns.length }, message)));
    }
    const all = this.matches.length === entries.length;
    this.shown.textContent = (all ? "" : `${count(this.matches.length)} of `) + plural(entries.length, "row");
  }

  // The rows to draw, given those that the search and the filter leave.
  arrange(matches) {
    return matches;
  }

  // Draws the matching rows up to `size`, and gives the first that is new.
  extend(size) {
    const added = this.matches.slice(this.drawn.size, size);
    for (const entry of added) {
      this.drawn.set(entry, this.body.appendChild(this.line(entry)));
      if (this.opened.has(entry)) this.toggle(entry, true);
    }
    const left = this.matches.length - this.drawn.size;
    this.more.hidden = !left;
    this.more.textContent = `Show more (${count(left)} left)`;
    this.allowScrolling();
    return added[0];
  }

  isTooWide() {
    return this.table.offsetWidth > this.scroller.clientWidth + 1;
  }

  allowScrolling() {
    this.scroller.classList.toggle("wide", this.isTooWide());
  }

  // Hides spare columns until the table fits, but never the sorted one. A search does not call this, so columns stay.
  fit() {
    const hide = (column, index) => {
      this.hider.textContent += `#${this.table.id} > * > tr > :nth-child(${index + 1}){display:none}`;
      if (column.style !== "plot") return;
      this.legend.hidden = true;
      this.table.classList.remove("tight"); // the names may have room again
    };
    const steps = this.columns.flatMap((column, index) =>
      column.spare && !this.headers[index].hasAttribute("aria-sort") ? [[column.spare, () => hide(column, index)]] : [],
    );
    steps.push(...TIGHT.map((spare) => [spare, () => this.table.classList.add("tight")]));
    [this.hider.textContent, this.legend.hidden] = ["", false];
    this.table.classList.remove("tight");
    for (const [, step] of steps.sort(([a], [b]) => a - b)) if (this.isTooWide()) step();
    this.table.classList.remove("tight"); // the last column to go may have left room for the names
    this.table.classList.toggle("tight", this.isTooWide());
    this.allowScrolling();
  }

  line(entry) {
    const cells = this.columns.map((column, index) => {
      const style = [column.text && "text", column.style].filter(Boolean).join(" ") || null;
      if (index) return html("td", { class: style }, column.cell(entry));
      const title = entry.readable ?? entry.row[this.data.keys[0]];
      const opener = html("button", { type: "button", class: "opener", "aria-expanded": false, title }, column.cell(entry));
      return html("th", { scope: "row", class: style }, opener);
    });
    const click = (event) => (!event.detail || getSelection().isCollapsed) && this.toggle(entry);
    return Object.assign(html("tr", { class: "row", click }, cells), { entry });
  }

  toggle(entry, open = !this.opened.has(entry)) {
    const row = this.drawn.get(entry);
    if (row.classList.contains("open")) row.nextSibling.remove();
    row.classList.toggle("open", open);
    row.querySelector(".opener").setAttribute("aria-expanded", open);
    this.opened[open ? "add" : "delete"](entry);
    if (!open) return;
    const sheet = html("div", { class: "sheet" }, this.sheet(entry));
    row.after(html("tr", { class: "detail" }, html("td", { colspan: this.columns.length }, sheet)));
  }

  focus(entry) {
    if (!entry) return;
    if (!this.drawn.has(entry)) this.extend(this.matches.indexOf(entry) + this.firstPage);
    this.drawn.get(entry).querySelector(".opener").focus();
  }

  // Opens a row wherever it is, whatever the search and the filter hid.
  open(entry) {
    if (!this.matches.includes(entry)) {
      this.search.value = "";
      this.filters.firstChild?.click();
      this.draw();
    }
    if (!this.drawn.has(entry)) this.extend(this.matches.indexOf(entry) + this.firstPage);
    this.toggle(entry, true);
  }

  reveal(entry) {
    this.open(entry);
    this.focus(entry);
    this.drawn.get(entry).querySelector(".opener").scrollIntoView({ block: "start" });
  }

  // Moves to the next row or the one before. An open row that lies between is first scrolled through.
  step(entry, by) {
    const next = this.matches[this.matches.indexOf(entry) + by];
    const between = by > 0 ? entry : next;
    if (this.opened.has(between)) {
      const { top, bottom } = this.drawn.get(between).nextSibling.getBoundingClientRect();
      const [unseen, before] = [by > 0 ? bottom - innerHeight : this.table.tHead.offsetHeight - top, scrollY];
      if (unseen > 1) scrollBy(0, by * Math.min(unseen, innerHeight / 2));
      if (scrollY !== before) return;
    }
    if (next || by > 0) this.focus(next);
    else this.search.focus();
  }

  rowActions(entry) {
    return {
      ArrowDown: () => this.step(entry, 1),
      ArrowUp: () => this.step(entry, -1),
      ArrowRight: () => this.toggle(entry, true),
      ArrowLeft: () => this.toggle(entry, false),
      Escape: () => this.toggle(entry, false),
    };
  }

  // The key / goes to the search of the view that has the focus, or else to the page's first.
  press(event, { section, isFirst }) {
    const first = () => this.focus(this.matches[0]);
    const owner = event.target.closest(".view:has(.search)");
    if (event.target === this.search) act(event, { ArrowDown: first, Enter: first });
    else if (owner ? owner === section : isFirst) {
      const entry = event.target.closest(".row")?.entry;
      act(event, { "/": () => this.search.select(), ...(entry && this.rowActions(entry)) });
    }
  }
}
