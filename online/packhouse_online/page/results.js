// Shows a result for each chosen caller, under a heading that says whose view it is, and of what time.
import { folded, html, note, quiet, setChildren } from "./dom.js";
import { asCurl } from "./reader.js";

const SLOW_MILLISECONDS = 3000;

export const problem = (error) => html("p", { class: "problem", role: "alert" }, error.message, " ", error.remedy);

export const requestDetails = (request) => folded("The request, as curl", html("pre", {}, asCurl(request)));

/** Return an element that waits for `content`, and then holds it, or the reason why it failed. */
export function pending(content) {
  const box = html("div", { "aria-busy": "true" }, quiet("Loading…"));
  const slow = setTimeout(() => setChildren(box, note("The reader is slow to answer. Still waiting…")), SLOW_MILLISECONDS);
  content.catch(problem).then((children) => {
    clearTimeout(slow);
    setChildren(box, children).removeAttribute("aria-busy");
  });
  return box;
}

/**
 * Make a column for each caller. `load(caller)` gives a result, which may have the reader's `as_of` and `release`.
 * `draw(result, caller, other)` gives its content. `other` is the other caller's result, if it has one.
 */
export function resultColumns(viewers, asOf, load, draw) {
  const loading = viewers.map(load);
  const columns = viewers.map((caller, index) => {
    const time = html("small", {}, `As of ${asOf || "now"}`);
    const content = loading[index].then(async (result) => {
      if (result.as_of) time.textContent = `As of ${result.as_of.replace(/\.\d+/, "")} · release ${result.release}`;
      return draw(result, caller, await loading[1 - index]?.catch(() => null));
    });
    const heading = html("div", { class: "whose" }, html("h2", {}, `Seen by ${caller.title}`), time);
    return html("section", {}, heading, pending(content));
  });
  return html("div", { class: "results" }, columns);
}
