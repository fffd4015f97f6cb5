// The page: its theme, its views, and the links from the findings to their evidence.

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (prefersDark.matches ? "dark" : "light");

// A sandboxed page, as a CI server shows one, may have no storage. The choice then lasts until a reload.
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  byId("theme").textContent = theme === "dark" ? "Light theme" : "Dark theme";
}

const restoreTheme = () => setTheme(withStorage((storage) => storage.getItem("flatstat-theme")) ?? systemTheme());
restoreTheme();
prefersDark.addEventListener("change", restoreTheme);
byId("theme").addEventListener("click", () => {
  const theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  setTheme(theme);
  withStorage((storage) => (theme === systemTheme() ? storage.removeItem("flatstat-theme") : storage.setItem("flatstat-theme", theme)));
});

const pointers = new Map();
for (const section of document.querySelectorAll("[data-script]")) {
  const [data, ...batches] = JSON.parse(byId(`${section.id}-data`).textContent);
  const summary = byId("summary") ?? section.querySelector(".summary");
  const view = { section, summary, isAlone: Boolean(byId("summary")), isFirst: pointers.size === 0 };
  pointers.set(`#${section.id}`, VIEWS[section.dataset.script]({ ...data, entries: batches.flat() }, view));
}

// The link is followed first, so that Back returns to the findings.
for (const link of document.querySelectorAll("[data-evidence]")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    location.hash = link.hash;
    document.querySelector(link.hash).scrollIntoView();
    pointers.get(link.hash)?.(JSON.parse(link.dataset.evidence));
  });
}
