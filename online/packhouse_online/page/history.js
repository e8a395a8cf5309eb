// Explains an empty result by its time, if that is before the workspace's history.
import { fetchSchema, post, send } from "./reader.js";

async function seesAnyEntity(caller, types, as_of) {
  for (const { name } of types) {
    if ((await send(caller, post("v1/query", { type: name, select: ["id"], limit: 1 }, { as_of }))).total) return true;
  }
  return false;
}

/** Return a sentence if the caller sees entities today, but none at all at `asOf`. */
export async function beforeHistory(caller, asOf) {
  if (!asOf) return null;
  const { types } = await fetchSchema(caller);
  if (await seesAnyEntity(caller, types, asOf) || !(await seesAnyEntity(caller, types))) return null;
  return `${asOf} is before the history that this caller can see. History starts at the first build, so try a later time.`;
}
