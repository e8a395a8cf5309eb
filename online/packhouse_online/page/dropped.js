// Lists what a pack left out, with each item's text, reason and score.
import { fragmentState, link } from "./address.js";
import { html, quiet } from "./dom.js";
import { requestById } from "./pack_requests.js";
import { get, send } from "./reader.js";
import { pending } from "./results.js";

const REASONS = {
  insufficient: "No passage had enough evidence",
  weak: "It matches too weakly",
  other_entity: "It is about another entity",
  duplicate: "A better passage says the same",
  limit: "There were enough passages",
  audience: "It is not trusted enough for the audience",
  budget: "It did not fit the budget",
  budget_or_audience: "The budget or the audience left it out",
};
const AMPLE_BUDGET = 1_000_000;
const PAGE_SIZE = 20;

export function describeScore(candidate) {
  const parts = ["keywords", "vectors", "graph"].filter((name) => candidate[name] > 0).map((name) => `${name} ${candidate[name]}`);
  return `score ${candidate.score}${parts.length ? ` (${parts.join(", ")})` : ""}`;
}

export function drawDropped({ pack, replay, request, askedAsOf }, caller) {
  const omitted = Object.entries(pack.omitted).filter(([, count]) => count).map(([slot, count]) => `${count} ${slot}`);
  const reason = request ? "budget" : "budget_or_audience"; // a replay does not say whether an audience was set
  let items = null;
  if (Object.keys(replay.record?.dropped ?? {}).length) items = fromRecord(pack, replay.record, caller, askedAsOf);
  else if (omitted.length && replay.kind === "pack") items = fromLargerPack(pack, caller, askedAsOf, reason);
  if (!items && !omitted.length && replay.error) return null;
  return html("div", { class: "dropped" },
    html("h3", {}, "Dropped"),
    omitted.length > 0 && quiet(`The budget and the caps on lists left out ${omitted.join(", ")}.`),
    items ? pending(items) : !omitted.length && quiet("Nothing was dropped."));
}

function drawItem(pack, id, fragment, reason, candidate) {
  const score = candidate ? describeScore(candidate) : "no score, as search did not rank it";
  return html("li", { class: fragment?.slot },
    fragment ? link(fragmentState(fragment, pack), fragment.text, { class: "text" }) : id.startsWith("query:") ? "A computed answer" : link(fragmentState({ id }, pack), id),
    html("small", {}, `${REASONS[reason] ?? reason} · ${score} · ${id}`));
}

/** A question's trace has the ids that it dropped, but no text. Fetch that a page at a time, the best score first. */
async function fromRecord(pack, record, caller, as_of) {
  const candidates = new Map(record.candidates.map((one) => [one.id, one]));
  const scoreOf = (id) => candidates.get(id)?.score ?? 0;
  const waiting = Object.keys(record.dropped).sort((one, other) => scoreOf(other) - scoreOf(one));
  const fetchItem = async (id) => {
    const expanded = await send(caller, get("v1/expand", { id, as_of, budget: AMPLE_BUDGET })).catch((error) => {
      if (error.status !== 404) throw error; // a computed answer cannot be fetched by its id
    });
    return drawItem(pack, id, expanded?.fragments.find((one) => one.id === id), record.dropped[id], candidates.get(id));
  };
  const nextPage = async () => {
    const items = await Promise.all(waiting.splice(0, PAGE_SIZE).map(fetchItem));
    const click = (event) => event.target.replaceWith(pending(nextPage()));
    return [html("ul", { class: "items" }, items), waiting.length > 0 && html("button", { click }, `Show more (${waiting.length} left)`)];
  };
  return nextPage();
}

/** A pack by id records nothing, so compare it with the same pack under an ample budget. */
async function fromLargerPack(pack, caller, as_of, reason) {
  const larger = await send(caller, requestById(pack.anchors[0], { as_of, budget: AMPLE_BUDGET }));
  const kept = new Set(pack.fragments.map((one) => one.id));
  const items = larger.fragments.filter((one) => !kept.has(one.id)).map((one) => drawItem(pack, one.id, one, reason));
  return items.length ? html("ul", { class: "items" }, items) : quiet("A larger budget adds nothing, since the caps on lists set these limits.");
}
