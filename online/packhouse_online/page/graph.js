// Draws the links between a pack's fragments as a tree, with a legend.
import { addressOf, fragmentState } from "./address.js";
import { html, svg } from "./dom.js";

const ROW = 22, MARGIN = 28, INDENT = 22, LONGEST_LABEL = 44, CHARACTER_WIDTH = 7.5;

export const otherEnd = (fragment, via) => (via.from === fragment.id ? via.to : via.from);

/** Put each fragment on its own row, below the first fragment that it is linked with. */
function layOut(fragments) {
  const places = new Map(), parentOf = (one) => one.via[0] && otherEnd(one, one.via[0]);
  const place = (one, depth) => {
    if (places.has(one.id)) return;
    places.set(one.id, { x: MARGIN + depth * INDENT, y: ROW * (places.size + 0.5) });
    fragments.filter((other) => parentOf(other) === one.id).forEach((other) => place(other, depth + 1));
  };
  [...fragments.filter((one) => !one.via.length), ...fragments].forEach((one) => place(one, 0));
  return places;
}

function drawLinks(fragment, places) {
  const { x, y } = places.get(fragment.id);
  return fragment.via.map((via, index) => {
    const end = places.get(otherEnd(fragment, via));
    if (!end) return null;
    if (index === 0) return svg("path", { d: `M${end.x},${end.y} V${y} H${x}` });
    return svg("path", { d: `M${end.x},${end.y} C0,${end.y} 0,${y} ${x},${y}`, "stroke-dasharray": "3 3" });
  });
}

function drawNode(fragment, { x, y }, pack) {
  const characters = [...fragment.id];
  const name = characters.length > LONGEST_LABEL ? `${characters.slice(0, LONGEST_LABEL).join("")}…` : fragment.id;
  const relation = svg("tspan", { class: "relation", dx: 8 }, fragment.via[0]?.relation);
  return svg("a", { class: fragment.slot, href: addressOf(fragmentState(fragment, pack)) },
    svg("title", {}, fragment.text),
    svg("circle", { cx: x, cy: y, r: 5 }),
    svg("text", { x: x + 10, y }, `[${fragment.mark}] ${name}`, relation));
}

/** Estimate where a node's label ends. A Chinese character is about as wide as two others. */
function rightEdge(node) {
  const label = node.lastChild;
  return Number(label.getAttribute("x")) + CHARACTER_WIDTH * label.textContent.replace(/[\u2e80-\uffef]/g, "..").length;
}

export function drawGraph(pack) {
  const { fragments } = pack;
  const places = layOut(fragments), nodes = fragments.map((one) => drawNode(one, places.get(one.id), pack));
  const size = { width: Math.max(...nodes.map(rightEdge)), height: ROW * places.size };
  const slots = [...new Set(fragments.map((one) => one.slot))].map((slot) => html("span", { class: `dot ${slot}` }, slot));
  const lines = ["── the link that brought it in", "┄┄ a further link"].map((text) => html("span", {}, text));
  const drawing = svg("svg", { ...size, "aria-label": "The links between the fragments" },
    fragments.map((one) => drawLinks(one, places)), nodes);
  return [html("div", { class: "scrolls" }, drawing), html("p", { class: "legend quiet" }, slots, lines)];
}
