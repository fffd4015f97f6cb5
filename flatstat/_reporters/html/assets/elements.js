// The building of elements. Text only ever enters the page as text nodes and attribute values.

const settings = JSON.parse(document.getElementById("settings").textContent);
// By script: a function that draws a view's data. It may return one that points out the evidence of a finding.
const VIEWS = {};

const byId = (id) => document.getElementById(id);
const known = (value) => value !== null && value !== undefined;
const dotted = (...texts) => texts.filter(Boolean).join(" · ");
const present = (children) => children.flat(Infinity).filter((child) => known(child) && child !== false);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (known(value)) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function panel(title, aside, ...content) {
  return html("section", { class: "panel" }, html("h3", {}, title, aside && html("small", {}, aside)), content);
}

const broad = (section) => fill(section, { class: "panel broad" }, []);

function facts(pairs) {
  const shown = pairs.filter(([, value]) => known(value) && value !== "" && value !== MISSING);
  const items = shown.map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value)));
  return html("dl", { class: "facts" }, items);
}

// Each column is a header, a function from an item to its cell, and optionally a class.
function listing(items, ...columns) {
  const head = columns.map(([header, , style]) => html("th", { class: style?.split(" ")[0], scope: "col" }, header));
  const line = (item) => columns.map(([, cell, style]) => html("td", { class: style }, cell(item) ?? MISSING));
  const body = items.map((item) => html("tr", {}, line(item)));
  return html("table", { class: "listing" }, html("thead", {}, html("tr", {}, head)), html("tbody", {}, body));
}

// Buttons of which one is pressed. `options` holds pairs of a label and a value.
function choices(group, options, choose) {
  const buttons = options.map(([label, value], index) => {
    const click = () => {
      buttons.forEach((button, other) => button.setAttribute("aria-pressed", other === index));
      choose(value);
    };
    return html("button", { type: "button", "aria-pressed": index === 0, click }, label);
  });
  group.append(...buttons);
  return group;
}

const swatch = (label, ...figures) => html("span", {}, svg("svg", { width: 16, height: 12 }, figures), label);

function meter(share, style) {
  const bar = html("i", { style: `width:${Math.min(100, 100 * share)}%` });
  return html("span", { class: `meter ${style}`, "aria-hidden": true }, bar);
}

// A name that is given as its short and its full form.
const nameOf = ([short, full]) => html("span", { title: full }, short);
const remark = (...content) => html("p", { class: "soft" }, content);
const verdicts = (sentences) => sentences.map((text) => html("p", { class: "conclusion" }, text));
const panels = (...content) => html("div", { class: "panels" }, content);

// A list to choose from. Back must not restore a choice that the page no longer shows.
function menu(name, texts, choose) {
  const options = texts.map((text) => html("option", {}, text));
  return html("select", { "aria-label": name, autocomplete: "off", change: (event) => choose(event.target.selectedIndex) }, options);
}

// A chart is never laid out in less than this, but scaled down.
const widthOf = (element) => Math.max(260, element.clientWidth);

// Calls `draw` now, and whenever the window changes the width of `element`, which is in the page already.
function followWidth(element, draw) {
  let width = element.clientWidth;
  addEventListener("resize", () => width !== element.clientWidth && ((width = element.clientWidth), draw()));
  draw();
}

// Runs the one of `actions` that the key stands for, and tells whether there was one.
function act(event, actions) {
  if (event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return false;
  event.preventDefault();
  actions[event.key]();
  return true;
}

function pointOut(element) {
  document.querySelector(".pointed")?.classList.remove("pointed");
  element?.classList.add("pointed");
  element?.scrollIntoView({ block: "nearest" });
}
