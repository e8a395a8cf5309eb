// Keeps what the page shows in the address's fragment, so that back, reload and a copied link work.
// The address names callers, and never holds their tokens.
import { html } from "./dom.js";

export const currentState = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** Give the address of a view, with the current callers and time unless `state` sets them. */
export function addressOf(state) {
  const { as, beside, as_of } = currentState();
  return `#${new URLSearchParams(Object.entries({ as, beside, as_of, ...state }).filter(([, value]) => value))}`;
}

export const link = (state, text, attributes = {}) => html("a", { href: addressOf(state), ...attributes }, text);

export const packState = (id) => ({ view: "ask", id });
export const packLink = (id) => link(packState(id), id);
export const queryState = (query) => ({ view: "query", query: JSON.stringify(query) });

/**
 * Give the view that opens a fragment of `pack`: the query of a computed one, and the pack of any other.
 * A CAUSES id ends in the value that it is split by, which may be restricted, so that opens its entity instead.
 */
export function fragmentState({ id, data }, pack) {
  if (id.startsWith("causes:")) return packState(entityOfRate(id, pack));
  return id.startsWith("query:") && data?.query ? queryState(data.query) : packState(id);
}

/** Give the entity that a rate is shown for: the first anchor with a timeline in the rate's log, or else the first. */
function entityOfRate(id, { anchors, fragments }) {
  const log = id.slice("causes:".length).split("/")[0];
  const entities = anchors.filter((anchor) => !anchor.startsWith("causes:"));
  return entities.find((entity) => fragments.some((one) => one.id === `timeline:${log}/${entity}`)) ?? entities[0];
}
