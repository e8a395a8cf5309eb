// The controls that apply to every view: whose view it is, and of what time.
import { currentState } from "./address.js";
import { addPastedCaller, callers, tokenIn } from "./callers.js";
import { byId, option, setChildren } from "./dom.js";

const DAY_MILLISECONDS = 86_400_000;

/** Show a sentence above the view until the next one opens. With no text, hide it. */
export function announce(text) {
  Object.assign(byId("notice"), { textContent: text ?? "", hidden: !text });
}

export function drawToolbar({ as, beside, as_of }) {
  const options = (chosen) => [
    [...callers.values()].map((caller) => option(caller.id, caller.title, chosen)),
    chosen && !callers.has(chosen) && option(chosen, `${chosen} (needs a token)`, chosen),
  ];
  setChildren(byId("as"), options(as), !as && option("", "no caller yet"));
  setChildren(byId("beside"), option("", "nobody"), options(beside));
  byId("as_of").value = as_of ?? "";
}

/** Use the token in a pasted text: for a caller that the address names and the page lacks, or else for a new one. */
export function useToken(text, go) {
  const token = tokenIn(text), state = currentState();
  if (!token) return announce("That is not a token. A token starts with eyJ and has two dots. `packhouse token` prints one.");
  const lacking = [state.as, state.beside].find((id) => id && !callers.has(id));
  const caller = addPastedCaller(token, lacking);
  const renamed = (id) => id === lacking ? caller.id : id;
  go(lacking ? { ...state, as: renamed(state.as), beside: renamed(state.beside) } : { ...state, as: caller.id, cursor: null });
  announce(`${token === text.trim() ? "Added" : "Took the token out of the pasted text, and added"} ${caller.title}.`);
}

export function connectToolbar(go) {
  for (const name of ["as", "beside", "as_of"]) {
    byId(name).addEventListener("change", ({ target }) => {
      const state = { ...currentState(), [name]: target.value.trim(), cursor: null };
      go(state, !(name === "as" && state.view === "query")); // the query form is made from the caller's schema
    });
  }
  byId("token-form").addEventListener("submit", (event) => {
    event.preventDefault();
    const text = byId("token").value;
    byId("token").value = "";
    useToken(text, go);
  });
  const daysAgo = (days) => new Date(Date.now() - days * DAY_MILLISECONDS).toISOString().slice(0, 10);
  setChildren(byId("days"), [1, 2, 3, 4, 5, 6, 7].map((days) => option(daysAgo(days))));
}
