// Starts the page, and draws the view that the address names whenever that changes.
import { addressOf, currentState, link } from "./address.js";
import { askView } from "./ask_view.js";
import { browseView } from "./browse_view.js";
import { addCaller, callers, tokenIn } from "./callers.js";
import { byId, html, note, setChildren } from "./dom.js";
import { queryView } from "./query_view.js";
import { get, send } from "./reader.js";
import { problem } from "./results.js";
import { announce, connectToolbar, drawToolbar, useToken } from "./toolbar.js";
import { traceView } from "./trace_view.js";

const VIEWS = new Map([
  ["ask", { title: "Ask", draw: askView }],
  ["browse", { title: "Browse", draw: browseView }],
  ["query", { title: "Query", draw: queryView }],
  ["trace", { title: "Trace", draw: traceView }],
]);

/** Open a view. A token that was pasted into the wrong box becomes a caller, and stays out of the address. */
function go(state, keepForm) {
  const pasted = Object.values(state).find((value) => value && tokenIn(value));
  if (pasted) return useToken(pasted, go);
  const address = addressOf(state);
  if (address !== location.hash) history.pushState(null, "", address);
  render(keepForm);
}

const askForToken = (id) => note(
  id ? `This address shows the view of “${id}”. Tokens are never stored, so paste that caller's token` : "To start, paste a token",
  " under “Add a caller”. In a workspace without ", html("code", {}, "auth"), ", ",
  html("code", {}, "packhouse token --claim NAME=VALUE"), " prints one.");

function drawView(view, state) {
  const chosen = state.beside ? [state.as, state.beside] : [state.as];
  const lacking = chosen.filter((id) => !callers.has(id));
  if (lacking.length) return askForToken(lacking[0]);
  try {
    return view.draw(state, chosen.map((id) => callers.get(id)), go);
  } catch (error) {
    return problem(error);
  }
}

/** Replace every result, so that a late answer has nowhere to appear. With `keepForm`, what is half typed stays. */
function showView(content, keepForm) {
  const [form, ...results] = byId("view").children;
  if (!keepForm || !form?.matches("form, :has(form)") || !Array.isArray(content)) return setChildren(byId("view"), content);
  results.forEach((result) => result.remove());
  form.after(...content.slice(1).filter(Boolean));
}

function render(keepForm) {
  if (!currentState().as && callers.size) {
    history.replaceState(null, "", addressOf({ ...currentState(), as: callers.keys().next().value }));
  }
  const state = currentState(), view = VIEWS.get(state.view) ?? VIEWS.get("ask");
  const focused = byId("view").contains(document.activeElement) && document.activeElement.name;
  announce();
  drawToolbar(state);
  setChildren(byId("tabs"), [...VIEWS].map(([name, one]) => link({ view: name }, one.title, { "aria-current": one === view && "page" })));
  showView(drawView(view, state), keepForm);
  if (focused) document.getElementsByName(focused)[0]?.focus();
  document.title = `${state.id ?? state.q ?? state.type ?? view.title} · Packhouse explorer`;
}

connectToolbar(go);
const examples = await send(null, get("explorer/callers.json")).catch((error) => error);
if (Array.isArray(examples)) examples.forEach((one) => addCaller(one.token, one.id, one.examples));
addEventListener("hashchange", () => render());
render();
if (examples instanceof Error) announce(examples.message);
