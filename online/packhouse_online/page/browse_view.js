// The Browse view: the types that a caller can see, a type's entities, and finding one by name.
import { link, packLink, queryState } from "./address.js";
import { field, form, html, joined, note, quiet, table } from "./dom.js";
import { beforeHistory } from "./history.js";
import { fetchSchema, get, send } from "./reader.js";
import { pending, resultColumns } from "./results.js";
import { queryResults } from "./rows.js";

const typeLink = (type, attributes) => link({ view: "browse", type }, type, attributes);

export function browseView(state, viewers, go) {
  const { type, name, as_of } = state;
  const findForm = form(
    { id: "find" },
    (values) => go({ view: "browse", type, name: values.name }),
    field(`Find ${type ?? "an entity"} by name`, { name: "name", value: name, placeholder: "A name, a part of one, or a key" }, "wide"),
    html("button", { class: "primary" }, "Find"),
  );
  if (!type && !name) return [findForm, resultColumns(viewers, null, fetchSchema, drawSchema)];
  const about = pending(fetchSchema(viewers[0]).then(({ types }) => drawTypeBar(types, type)));
  const found = name ? resultColumns(viewers, as_of, (caller) => find(caller, state), drawFound) : queryResults({ type }, state, viewers);
  return [findForm, about, found];
}

const describeFields = ({ fields }) => fields.map(({ name, kind, restricted, description }) =>
  `${name} (${[kind, restricted && "restricted", description].filter(Boolean).join(", ")})`).join(", ");

const describeRelations = ({ relations }) =>
  joined(relations.map(({ name, to, many }) => [`${name} to ${many ? "many" : "one"} `, typeLink(to)]), ", ");

function drawSchema({ types, collections, decisions }) {
  const rows = types.map((type) => [[typeLink(type.name), html("small", {}, type.description)], describeFields(type), describeRelations(type)]);
  return [
    types.length ? table(["Type", "Fields", "Relations"], rows) : note("This caller can see no type of entity."),
    collections.length > 0 && quiet(`Collections of documents: ${collections.join(", ")}`),
    decisions.length > 0 && quiet(`Decisions: ${decisions.map((one) => one.name).join(", ")}`),
  ];
}

function drawTypeBar(types, chosen) {
  const type = types.find((one) => one.name === chosen);
  const chips = types.map(({ name }) => typeLink(name, { "aria-current": name === chosen && "page" }));
  return [
    html("div", { class: "chips" }, link({ view: "browse" }, "All types"), chips),
    type && quiet(joined([type.description, type.relations.length > 0 && describeRelations(type), link(queryState({ type: chosen }), "Filter or total these")], " · ")),
  ];
}

async function find(caller, { name, type, as_of }) {
  const { results } = await send(caller, get("v1/entities", { q: name, type, as_of, limit: 50 }));
  return { results, tooEarly: !results.length && await beforeHistory(caller, as_of) };
}

function drawFound({ results, tooEarly }) {
  if (!results.length) return note(tooEarly || "Nothing that this caller can see has this name.");
  return table(["id", "label", "score"], results.map(({ id, label, score }) => [packLink(id), label, `${score}`]));
}
