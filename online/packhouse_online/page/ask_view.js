// The Ask view: the pack for a question or an id.
import { currentState, link } from "./address.js";
import { field, form, html, note, quiet } from "./dom.js";
import { beforeHistory } from "./history.js";
import { drawPack } from "./pack.js";
import { isId, requestById, requestByQuestion } from "./pack_requests.js";
import { fetchTrace, send } from "./reader.js";
import { requestDetails, resultColumns } from "./results.js";

export function askView(state, viewers, go) {
  const text = state.id ?? state.question ?? state.q;
  const askForm = form(
    { id: "ask" },
    (values) => go({ ...(values.q === text ? currentState() : { view: "ask", q: values.q }), budget: values.budget }),
    field("Question or id", { name: "q", value: text, required: true, placeholder: "A question, or Type:key" }, "wide"),
    field("Budget", { name: "budget", type: "number", min: 1, value: state.budget, placeholder: "default" }, "narrow"),
    html("button", { class: "primary" }, "Ask"),
  );
  if (text) return [askForm, resultColumns(viewers, state.as_of, (caller) => load(caller, state), draw)];
  const examples = viewers[0].examples.map((q) => link({ view: "ask", q }, q));
  const hint = quiet("See the pack that an agent would get. To find an id, ", link({ view: "browse" }, "browse the types"), ".");
  return [askForm, html("div", { class: "chips" }, examples), hint];
}

async function load(caller, state) {
  const id = state.id ?? (state.q && isId(state.q) ? state.q : null), question = state.question ?? state.q;
  const request = id ? requestById(id, state) : requestByQuestion(question, state);
  const pack = await send(caller, request).catch(async (error) => {
    throw id && error.status === 404 ? await explainMissing(error, caller, id, state) : error;
  });
  // An id whose key has spaces or Chinese looks like a question, until the reader finds an entity with just that id.
  if (!id && state.q && pack.anchors.includes(state.q)) return load(caller, { ...state, id: state.q });
  const replay = await fetchTrace(caller, pack.trace).catch((error) => ({ error }));
  const hasData = pack.fragments.some((one) => one.slot === "facts" && !one.id.startsWith("query:"));
  const tooEarly = !hasData && await beforeHistory(caller, state.as_of);
  return { pack, replay, request, tooEarly, as_of: pack.as_of, release: pack.release, askedAsOf: state.as_of };
}

async function explainMissing(error, caller, id, { as_of, q }) {
  const when = as_of ? ` at ${as_of}. It may not have existed yet, or it may be` : ". It does not exist, or it is";
  error.message = await beforeHistory(caller, as_of) ?? `This caller sees no ${id}${when} hidden from them.`;
  error.remedy = q && link({ view: "ask", question: q }, "Ask it as a question");
  return error;
}

const draw = (result, caller, other) => [
  result.tooEarly && note(result.tooEarly),
  drawPack(result, caller, other?.pack),
  requestDetails(result.request),
];
