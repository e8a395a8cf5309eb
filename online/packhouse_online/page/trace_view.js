// The Trace view: the pack that a caller got earlier, replayed from its trace id.
import { field, form, html, quiet } from "./dom.js";
import { drawPack } from "./pack.js";
import { fetchTrace } from "./reader.js";
import { resultColumns } from "./results.js";

export function traceView({ trace }, viewers, go) {
  const traceForm = form(
    { id: "trace" },
    (values) => go({ view: "trace", trace: values.trace.replace(/^packhouse-trace:\s*/i, "").replaceAll('"', "") }),
    field("Trace id", { name: "trace", value: trace, required: true }, "wide"),
    html("button", { class: "primary" }, "Open"),
  );
  if (!trace) return [traceForm, quiet("Paste the trace of a pack or a query, and view it as the caller who got it.")];
  return [traceForm, resultColumns(viewers, "the trace's own time", (caller) => load(caller, trace), draw)];
}

async function load(caller, trace) {
  const replay = await fetchTrace(caller, trace).catch((error) => {
    if (error.status === 404) error.message = "This caller has no such trace. A trace opens only for the caller who got it.";
    throw error;
  });
  const { pack } = replay;
  return { pack, replay, as_of: pack.as_of, release: pack.release, askedAsOf: pack.as_of };
}

const draw = (result, caller) => [
  quiet(`A replay of the ${result.replay.kind} request of ${result.replay.at}.`),
  drawPack(result, caller),
];
