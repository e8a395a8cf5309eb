// Holds the callers whose views the page can show. Their tokens stay in this module's memory.

const TOKEN = /eyJ[\w-]+\.[\w-]+\.[\w-]*/;
const ABOUT_THE_TOKEN = new Set(["iss", "aud", "exp", "iat", "nbf", "jti", "nonce", "sid", "auth_time", "at_hash"]);
const ROLE_CLAIMS = new Set(["role", "roles", "scope", "scp"]);
const LONGEST_DESCRIPTION = 160;

export const callers = new Map();

/** Find a token in pasted text, such as an `Authorization:` line or a curl command. */
export const tokenIn = (text) => text.match(TOKEN)?.[0];

/** Read a token's claims, only to label its results. The reader is what verifies it. */
function claimsOf(token) {
  try {
    const bytes = atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
    return JSON.parse(new TextDecoder().decode(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0)))) ?? {};
  } catch {
    return {};
  }
}

/** List a token's claims. A claim for which `showsValue` is false is given by its name alone. */
function describe(token, showsValue = () => true) {
  const text = Object.entries(claimsOf(token))
    .filter(([name, value]) => !ABOUT_THE_TOKEN.has(name) && !(name === "sub" && value === "developer"))
    .map(([name, value]) => showsValue(name) ? `${name}=${typeof value === "string" ? value : JSON.stringify(value)}` : name)
    .join(", ");
  return text.length > LONGEST_DESCRIPTION ? `${text.slice(0, LONGEST_DESCRIPTION)}…` : text || "no claims";
}

/** Add a caller under `id`. Its results are headed by `name` and all of its claims. */
export function addCaller(token, id, examples = [], name = id) {
  callers.set(id, { id, name, token, examples, title: `${name} (${describe(token)})` });
  return callers.get(id);
}

/**
 * Add the caller of a pasted token, in place of the id `lacking` or else under the next free number. A known token keeps
 * its caller. The id goes into the address, so it says who this is by roles and claim names, and by no personal value.
 */
export function addPastedCaller(token, lacking) {
  const known = [...callers.values()];
  const same = known.find((caller) => caller.token === token);
  if (same && !lacking) return same;
  const unlessTaken = (name) => known.some((caller) => caller.name === name) ? undefined : name;
  let name = lacking && unlessTaken(lacking.split(": ")[0]);
  for (let number = 1; !name; number++) name = unlessTaken(`caller ${number}`);
  return addCaller(token, `${name}: ${describe(token, (claim) => ROLE_CLAIMS.has(claim))}`, [], name);
}
