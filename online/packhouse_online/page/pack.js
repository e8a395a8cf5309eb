// Draws a pack: its fragments and why each is there, what it left out, and the text that a model reads.
import { fragmentState, link, packLink } from "./address.js";
import { drawCutLists } from "./cut_lists.js";
import { html, joined, note, quiet } from "./dom.js";
import { describeScore, drawDropped } from "./dropped.js";
import { drawGraph, otherEnd } from "./graph.js";

const STATUS_NOTES = {
  insufficient: "Nothing that this caller can see answers the question, so an agent is told “insufficient”.",
  degraded: "A part of search was not available, so the pack may lack passages that it would otherwise have.",
};

/** `result.replay` is the pack's replayed trace, or `{error}`. Fragments that differ from `otherPack` are marked. */
const TRUST = {
  reviewed: "reviewed by a person",
  entered: "entered in a system",
  extracted: "extracted by a program",
  inferred: "inferred from other facts",
};

export function drawPack(result, caller, otherPack) {
  const { pack, replay } = result;
  const theirs = otherPack && new Map(otherPack.fragments.map((one) => [one.id, one.text]));
  const fragments = pack.fragments.map((one) => drawFragment(one, pack, replay.record, theirs));
  const contents = fragments.length > 0 && [html("h3", {}, "Fragments"), html("ol", { class: "items fragments" }, fragments)];
  const graph = fragments.length > 0 && [html("h3", {}, "Links"), drawGraph(pack)];
  const text = replay.text !== undefined && [
    html("h3", {}, "As the model reads it"),
    replay.text ? html("pre", { class: "pack-text" }, replay.text) : quiet("The text is empty."),
  ];
  const dropped = drawDropped(result, caller);
  return [
    summary(pack, replay),
    warnings(pack, replay),
    html("div", { class: "pack" },
      contents && html("div", {}, contents, drawCutLists(pack.lists, caller)),
      html("div", {}, graph, text, dropped)),
  ];
}

function summary(pack, replay) {
  const intent = pack.intent ?? replay.record?.intent;
  const trace = link({ view: "trace", trace: pack.trace }, "trace");
  return quiet(joined([`${pack.tokens} tokens`, `status ${pack.status}`, intent && `intent ${intent}`, trace], " · "));
}

const warnings = (pack, replay) => [
  STATUS_NOTES[pack.status] && note(STATUS_NOTES[pack.status]),
  replay.error && note(`The pack's text and its dropped items cannot be shown. ${replay.error.message}`),
  replay.exact === false && note("Access has changed since this pack was made. This is the part that the caller may see today."),
  pack.unresolved.map((name) => note(`“${name}” names nothing that this caller can see.`)),
  (pack.ambiguous ?? []).map(({ name, candidates }) => note(`“${name}” may mean `, joined(candidates.map(packLink), ", "), ".")),
  pack.notes.map((text) => note(text)),
];

function drawFragment(fragment, pack, record, theirs) {
  const flags = ["stale", "overdue"].filter((flag) => fragment[flag]);
  const provenance = [`trust: ${TRUST[fragment.trust] ?? fragment.trust}`, `freshness ${fragment.freshness} (from 1 down to 0, as it ages)`];
  const about = [why(fragment, pack, record), fragment.source, ...provenance, ...flags];
  const differs = theirs && theirs.get(fragment.id) !== fragment.text;
  return html("li", { class: fragment.slot },
    link(fragmentState(fragment, pack), `[${fragment.mark}] ${fragment.text}`, { class: "text" }),
    html("small", {}, about.join(" · ")),
    differs && html("small", { class: "difference" }, theirs.has(fragment.id) ? "Differs in the other pack" : "Only in this pack"));
}

function why(fragment, pack, record) {
  const shortened = record?.shortened ?? {};
  const candidate = record?.candidates.find((one) => (shortened[one.id] ?? one.id) === fragment.id);
  const reasons = [
    pack.anchors.includes(fragment.id) && "anchor",
    fragment.id.startsWith("query:") && "computed by a query",
    ...fragment.via.map((via) => `${via.relation} link with ${otherEnd(fragment, via)}`),
    candidate?.score && describeScore(candidate),
    candidate && shortened[candidate.id] && "shortened to fit",
    fragment.impact && `affected at ${fragment.impact.hops} hops`,
  ];
  return reasons.filter(Boolean).join("; ") || fragment.slot;
}
