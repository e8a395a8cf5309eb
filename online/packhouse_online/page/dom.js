// Builds elements. A child that is a string becomes a text node, so data is never read as markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return setChildren(node, children);
}

/** Replace a node's children. Nested lists are flattened, and empty values are left out. */
export function setChildren(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

/** Make an HTML element. An attribute whose value is a function listens for the event of that name. */
export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const byId = (id) => document.getElementById(id);
export const note = (...children) => html("p", { class: "note" }, children);
export const quiet = (...children) => html("p", { class: "quiet" }, children);
export const folded = (title, ...children) => html("details", {}, html("summary", {}, title), children);
export const joined = (parts, separator) => parts.filter(Boolean).map((part, index) => [index > 0 && separator, part]);

export const option = (value, text, chosen) => html("option", { value, selected: value === chosen }, text);

export const field = (title, attributes, size) =>
  html("label", { class: size }, title, html("input", { autocomplete: "off", ...attributes }));

/** Make a form that passes its named values to `submit`, and sends nothing itself. */
export function form(attributes, submit, ...children) {
  const listener = (event) => {
    event.preventDefault();
    submit(Object.fromEntries([...new FormData(event.target)].map(([name, value]) => [name, value.trim()])));
  };
  return html("form", { ...attributes, submit: listener }, children);
}

export function table(headings, rows) {
  const head = html("tr", {}, headings.map((heading) => html("th", { scope: "col" }, heading)));
  const body = rows.map((cells) => html("tr", {}, cells.map((cell) => html("td", {}, cell))));
  return html("div", { class: "scrolls" }, html("table", {}, html("thead", {}, head), html("tbody", {}, body)));
}
