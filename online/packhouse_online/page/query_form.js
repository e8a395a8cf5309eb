// Builds a query from the caller's schema. The controls and the JSON box edit one and the same query.
import { queryState } from "./address.js";
import { field, form, html, option, setChildren } from "./dom.js";
import { parseJson } from "./reader.js";
import { problem } from "./results.js";

const OPERATORS = ["=", "!=", "<", "<=", ">", ">=", "in", "contains", "missing", "present", "some", "none"];
const WITHOUT_VALUE = ["missing", "present", "some", "none"];
const AGGREGATES = ["count", "count_distinct", "sum", "avg", "min", "max"];
const LISTS = ["where", "measures", "select", "group_by", "order_by"];

const splitList = (text) => text.split(",").map((part) => part.trim()).filter(Boolean);
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value) ?? "");

/** Parse a query, and check it as far as the form needs. The reader checks the rest. */
export function readQuery(text) {
  let query;
  try {
    query = parseJson(text);
  } catch (error) {
    throw new Error(`The query is not valid JSON. ${error.message}`);
  }
  if (typeof query?.type !== "string") throw new Error('A query is a JSON object with a type, such as {"type": "Order"}.');
  const wrong = LISTS.find((key) => key in query && !(Array.isArray(query[key]) && query[key].every(Boolean)));
  if (wrong) throw new Error(`The query's ${wrong} must be a list, with no empty item.`);
  return query;
}

/** List a type's own fields and those of its neighbours, as suggestions. Longer paths can be typed. */
function pathsOf(name, types) {
  const typeNamed = (wanted) => types.find((type) => type.name === wanted) ?? { fields: [], relations: [] };
  const own = (type) => ["id", ...type.fields.flatMap(({ name, kind }) =>
    ["date", "timestamp"].includes(kind) ? [name, `${name}.day`, `${name}.month`, `${name}.year`] : name)];
  const type = typeNamed(name);
  return [...own(type), ...type.relations.flatMap(({ name, to }) => own(typeNamed(to)).map((path) => `${name}.${path}`))];
}

const choice = (title, name, values, chosen, change) => html("label", {}, title,
  html("select", { name, change: (event) => change(event.target.value) }, [...new Set([...values, chosen])].map((value) => option(value, value, chosen))));

const textBox = (title, name, value, change, attributes) =>
  field(title, { name, value, input: (event) => change(event.target.value), ...attributes });

const button = (text, click) => html("button", { type: "button", click }, text);

function conditionControls(condition, redraw) {
  let typed = [condition.value].flat().map(asText).join(", ");
  const setValue = (text) => {
    typed = text;
    condition.value = WITHOUT_VALUE.includes(condition.op) ? undefined : condition.op === "in" ? splitList(text) : text;
  };
  return [
    textBox("Where", "field", condition.field, (path) => (condition.field = path), { list: "paths", required: true }),
    choice("Is", "op", OPERATORS, condition.op, (op) => {
      condition.op = op;
      setValue(typed);
      redraw();
    }),
    !WITHOUT_VALUE.includes(condition.op) && textBox(condition.op === "in" ? "Values, with commas" : "Value", "value", typed, setValue),
  ];
}

const measureControls = (measure) => [
  choice("Measure", "aggregate", AGGREGATES, measure.op, (op) => (measure.op = op)),
  textBox("Of", "of", measure.field, (path) => (measure.field = path || undefined), { list: "paths" }),
  textBox("Named", "named", measure.name, (name) => (measure.name = name), { required: true }),
];

export function queryForm(query, types, go) {
  const controls = html("div", { class: "builder" }), mistake = html("div");
  const json = html("textarea", { name: "json", rows: 3, spellcheck: "false", autocomplete: "off" });
  const writeJson = () => (json.value = JSON.stringify(query, (key, value) => (LISTS.includes(key) && !value?.length ? undefined : value)));
  const change = (edit) => (value) => {
    edit(value);
    redraw();
  };
  const rowsOf = (key, draw) => (query[key] ?? []).map((item, index) =>
    html("p", { class: "controls" }, draw(item, redraw), button("Remove", change(() => query[key].splice(index, 1)))));
  const listBox = (title, key, placeholder) =>
    textBox(title, key, query[key]?.join(", "), (text) => (query[key] = splitList(text)), { list: "paths", placeholder });

  function redraw() {
    const measureName = `measure_${(query.measures?.length ?? 0) + 1}`;
    setChildren(controls,
      html("datalist", { id: "paths" }, pathsOf(query.type, types).map((path) => option(path))),
      html("p", { class: "controls" },
        choice("Type", "type", types.map((type) => type.name), query.type, change((type) => (query = { type }))),
        button("Add a condition", change(() => (query.where ??= []).push({ field: "", op: "=", value: "" }))),
        button("Add a measure", change(() => (query.measures ??= []).push({ name: measureName, op: "count" })))),
      rowsOf("where", conditionControls),
      rowsOf("measures", measureControls),
      html("p", { class: "controls" },
        listBox("Columns", "select", "all fields"),
        listBox("Group by", "group_by"),
        listBox("Order by", "order_by", "-field to descend"),
        textBox("Rows", "limit", query.limit, (text) => (query.limit = Number(text) || undefined), { type: "number", min: 1, placeholder: 50 })));
    writeJson();
  }

  function readJson() {
    try {
      query = readQuery(json.value);
    } catch (error) {
      setChildren(mistake, problem(error));
      return false;
    }
    setChildren(mistake);
    redraw();
    return true;
  }

  for (const event of ["input", "change"]) controls.addEventListener(event, writeJson);
  json.addEventListener("change", readJson);
  redraw();
  return form({ id: "query", class: "query" }, () => readJson() && go(queryState(query)),
    controls,
    html("label", {}, "As JSON, which can say more than the form", json),
    mistake,
    html("div", {}, html("button", { class: "primary" }, "Run")));
}
