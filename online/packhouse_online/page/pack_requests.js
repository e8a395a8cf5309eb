// Chooses the call that an agent would make for an id or a question. It sends only the options that were set.
import { get, post } from "./reader.js";

const FRAGMENT_ID = /^(doc|timeline|term|policy|decision|causes|inference):\S/;
const PLAIN_ENTITY_ID = /^\w+:[!-~]+(?<![?!,.])$/;

/** Tell whether a text can only be an id. `Order:1072能改地址吗` and `Order:1072?` are questions. */
export const isId = (text) => FRAGMENT_ID.test(text) || PLAIN_ENTITY_ID.test(text);

export function requestById(id, { budget, as_of }) {
  const [, type, key] = id.match(/^([^:]*):?(.*)$/s);
  // A browser would read the keys `.` and `..` as steps of the path.
  if (FRAGMENT_ID.test(id) || /^\.{0,2}$/.test(key)) return get("v1/expand", { id, budget, as_of });
  return get(`v1/packs/${encodeURIComponent(type)}/${encodeURIComponent(key)}`, { budget, as_of });
}

export const requestByQuestion = (query, { budget, as_of }) =>
  post("v1/context", { query }, { budget: Number(budget), as_of });
