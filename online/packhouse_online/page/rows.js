// Runs a query for each chosen caller, and shows a page of its rows.
import { link, packLink } from "./address.js";
import { html, joined, note, quiet, table } from "./dom.js";
import { beforeHistory } from "./history.js";
import { post, send } from "./reader.js";
import { requestDetails, resultColumns } from "./results.js";

function drawValue(column, value) {
  if (value === null) return html("span", { class: "quiet", title: "Empty, or hidden from this caller" }, "–");
  if (typeof value !== "string" && !(isIdColumn(column) && Array.isArray(value))) return JSON.stringify(value);
  return isIdColumn(column) ? joined([value].flat().map(packLink), ", ") : value;
}

const isIdColumn = (column) => column === "id" || column.endsWith(".id");

export function queryResults(query, state, viewers) {
  const as_of = query.as_of ?? state.as_of;
  const load = async (caller) => {
    const request = post("v1/query", { ...query, format: undefined }, { as_of, cursor: state.cursor });
    const answer = await send(caller, request);
    const isEmpty = !answer.total || answer.rows.every((row) => !Object.values(row).some(Boolean));
    return { ...answer, request, tooEarly: isEmpty && await beforeHistory(caller, as_of) };
  };
  return resultColumns(viewers, as_of, load, (answer) => drawAnswer(answer, state));
}

function drawAnswer({ rows, computed, stale, cursor, trace, request, tooEarly }, state) {
  const columns = [...new Set(rows.flatMap(Object.keys))];
  const links = [
    state.cursor && link({ ...state, cursor: null }, "First page"),
    cursor && link({ ...state, cursor }, "Next page", { rel: "next" }),
    link({ view: "trace", trace }, "trace"),
  ];
  return [
    tooEarly && note(tooEarly),
    stale.length > 0 && note(`These sources are stale: ${stale.join(", ")}.`),
    quiet(computed),
    rows.length ? table(columns, rows.map((row) => columns.map((name) => drawValue(name, row[name] ?? null)))) : html("p", {}, "No row matches."),
    quiet(joined(links, " · ")),
    requestDetails(request),
  ];
}
