// Elements are only ever made here, from text nodes, so no string is parsed as markup.

const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en-US");
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
const range = (length) => Array.from({ length }, (_, at) => at);

/** Replaces an element's children. Lists are flattened, and false, null and undefined left out. */
function fill(element, ...children) {
  const present = children.flat(Infinity).filter((child) => child != null && child !== false);
  element.replaceChildren();
  for (const child of present) element.append(child);
  return element;
}

function configure(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value ?? null);
    else if (name === "class") element.setAttribute(name, [value].flat().filter(Boolean).join(" "));
    else if (value != null) element.setAttribute(name, value);
  }
  return element;
}

const html = (tag, attributes = {}, ...children) =>
  fill(configure(document.createElement(tag), attributes), children);

const svg = (tag, attributes = {}, ...children) =>
  fill(
    configure(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes),
    children,
  );

const button = (label, onclick, attributes = {}) =>
  html("button", { type: "button", onclick, ...attributes }, label);

const quiet = (...text) => html("p", { class: "quiet" }, text);

/** `text`, cut to what a monospace font of that size fits into `width` pixels. */
function fitted(text, width, fontSize) {
  const room = Math.floor(width / (fontSize * 0.602));
  if (text.length <= room) return text;
  const tail = Math.ceil(room / 2); // names of locks tend to differ at the end
  return room < 5 ? "" : `${text.slice(0, room - tail - 1)}…${text.slice(-tail)}`;
}

/** The index of the first item for which `reached` holds, as it does for all after it. */
function bisect(items, reached) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (reached(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}
