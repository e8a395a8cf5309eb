// The Query view: a form that builds a query, and the query's rows.
import { note } from "./dom.js";
import { queryForm, readQuery } from "./query_form.js";
import { fetchSchema } from "./reader.js";
import { pending } from "./results.js";
import { queryResults } from "./rows.js";

export function queryView(state, viewers, go) {
  const query = state.query && readQuery(state.query);
  const builder = fetchSchema(viewers[0]).then(({ types }) => types.length
    ? queryForm(query ? readQuery(state.query) : { type: types[0].name }, types, go)
    : note("This caller can query no type."));
  return [pending(builder), query && queryResults(query, state, viewers)];
}
