// Links each list that a pack shows only a part of to a query for the whole list.
import { link, packLink, queryState } from "./address.js";
import { html, joined } from "./dom.js";
import { fetchSchema } from "./reader.js";
import { pending } from "./results.js";

/** Give a query for each type, and each direction, from which the relation leads to the list's owner. */
function queriesFor({ of, relation }, types) {
  const leadsToOwner = ({ name, to }) => to === of.split(":")[0] && name.replace(/^~|:.*/g, "") === relation;
  return types.flatMap((type) => type.relations.filter(leadsToOwner).map(({ name }) =>
    ({ type: type.name, where: [{ field: `${name}.id`, op: "=", value: of }] })));
}

function drawList(list, types) {
  const queries = queriesFor(list, types);
  const title = ({ type, where }) => `List every ${type}${queries.length > 1 ? ` by ${where[0].field}` : ""}`;
  const links = queries.map((query) => link(queryState(query), title(query)));
  const noun = ["EVIDENCED_BY", "REFERENCES"].includes(list.relation) ? "passages" : "rows";
  return html("li", {}, `${list.shown} of ${list.total} ${list.relation} ${noun} of `, packLink(list.of), " are shown. ", joined(links, " · "));
}

export function drawCutLists(lists, caller) {
  if (!lists.length) return null;
  const draw = ({ types }) => html("ul", { class: "items cut-lists" }, lists.map((list) => drawList(list, types)));
  return [html("h3", {}, "Cut lists"), pending(fetchSchema(caller).then(draw))];
}
