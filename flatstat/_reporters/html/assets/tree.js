// The table as a call tree: each row stands under its parent, and branches fold.

const MAX_INDENT = 360; // pixels

// Gives each entry its place in the tree, and adds entries for the nodes that have no row.
function plantTree({ tree: { names, nodes }, entries }) {
  const [rows, roots, planted] = [entries.splice(0), [], []];
  for (const node of nodes) {
    const entry = rows[node.row] ?? { row: { unit: node.unit }, labels: [], isBare: true };
    const [parent, [name, short]] = [planted[node.parent], names[node.name]];
    Object.assign(entry, { parent, name, short, children: [], isShown: Boolean(node.shown) || !parent, depth: parent ? parent.depth + 1 : 0 });
    entry.weights = { host: node.host ?? 0, device: node.device ?? 0 };
    Object.assign(entry.row, { "device work": node.device ?? null, total: node.total ?? entry.row.total });
    entry.readable = name;
    (parent?.children ?? roots).push(entry);
    planted.push(entry);
    entries.push(entry);
  }
  return roots;
}

const lineage = (entry) => (entry ? [...lineage(entry.parent), entry] : []);

function pathColumn() {
  const badge = ({ side }) => side === "device" && [html("span", { class: "badge device" }, "device"), " "];
  const cell = (entry) => [badge(entry), html("span", { class: entry.isBare ? "soft" : null }, entry.short)];
  return { name: "path", header: "path", text: true, style: "path", cell, value: (entry) => entry.name };
}

class TreeTable extends Table {
  // A search or a filter shows its matches with all above them. Otherwise the folding decides.
  arrange(matches) {
    const { entries, roots } = this.data;
    const isNarrowed = matches.length < entries.length;
    const wanted = new Set(isNarrowed ? matches : entries.filter((entry) => entry.isShown));
    for (const entry of wanted) if (isNarrowed && entry.parent) wanted.add(entry.parent);
    const places = new Map(this.sorted.map((entry, index) => [entry, index]));
    const inReverse = (siblings) => siblings.filter((entry) => wanted.has(entry)).sort((a, b) => places.get(b) - places.get(a));
    const [arranged, pending] = [[], inReverse(roots)];
    while (pending.length) {
      arranged.push(pending.pop());
      for (const child of inReverse(arranged.at(-1).children)) pending.push(child);
    }
    const deepest = arranged.reduce((depth, entry) => Math.max(depth, entry.depth), 1);
    Object.assign(this, { isNarrowed, wanted, step: Math.min(14, MAX_INDENT / deepest) });
    return arranged;
  }

  line(entry) {
    const line = super.line(entry);
    const hidden = entry.children.filter((child) => !this.wanted.has(child)).length;
    const click = (event) => {
      event.stopPropagation();
      this.unfold(entry, hidden > 0);
    };
    const help = hidden ? `Show ${plural(hidden, "more path")} below` : "Fold this branch";
    const attributes = { type: "button", class: "fold", click, title: help, "aria-label": help };
    const canFold = entry.children.length > 0 && !this.isNarrowed;
    const fold = canFold ? html("button", attributes, hidden ? "+" : "−") : html("span", { class: "fold" });
    const more = canFold && hidden > 0 && html("span", { class: "soft" }, `+${count(hidden)}`);
    const [cell] = line.cells;
    cell.append(html("div", { style: `--indent:${this.step * entry.depth}px` }, fold, cell.firstChild, more));
    if (entry.isBare) for (const other of line.cells) if (other.textContent === MISSING) other.textContent = "";
    return line;
  }

  // Unfolding goes on through each only child, so that a chain of wrappers takes one click.
  unfold(entry, isOpen) {
    for (let above = entry; above; above = isOpen && above.children.length === 1 && above.children[0]) {
      for (const child of above.children) child.isShown = isOpen;
    }
    const [size, top] = [this.drawn.size, scrollY];
    this.draw();
    this.extend(size);
    scrollTo(scrollX, top);
    this.focus(entry);
  }

  open(entry) {
    for (const each of lineage(entry)) each.isShown = true;
    super.open(entry);
  }

  rowActions(entry) {
    return { ...super.rowActions(entry), "+": () => this.unfold(entry, true), "-": () => this.unfold(entry, false) };
  }
}
