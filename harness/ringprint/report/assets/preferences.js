// The theme and the opened sections, which the browser keeps from one report to the next.

const preferences = new Map();

function recall(name) {
  try {
    return preferences.get(name) ?? JSON.parse(localStorage.getItem(`ringprint.${name}`));
  } catch {
    return null; // a sandboxed page has no storage
  }
}

function prefer(name, value) {
  preferences.set(name, value);
  try {
    localStorage.setItem(`ringprint.${name}`, JSON.stringify(value));
  } catch {
    // It then lasts until the page is closed.
  }
}

/** A part that opens and closes, and stays as the reader left it. */
function section(name, title, body, isOpenAtFirst = false) {
  const open = (recall(`open.${name}`) ?? isOpenAtFirst) ? "" : null;
  // A click comes before the change, and unlike `toggle` it comes at once.
  const summary = html("summary", { onclick: () => prefer(`open.${name}`, !details.open) }, title);
  const details = html("details", { open, "data-section": name }, summary, body);
  return details;
}

function startTheme() {
  const { dataset } = document.documentElement;
  if (recall("theme")) dataset.theme = recall("theme");
  byId("theme").addEventListener("click", () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    dataset.theme = (dataset.theme ?? system) === "dark" ? "light" : "dark";
    prefer("theme", dataset.theme);
  });
}
