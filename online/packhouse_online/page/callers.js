// Holds the callers whose views the page can show. Their tokens stay in this module's memory.

const TOKEN = /eyJ[\w-]+\.[\w-]+\.[\w-]*/;
const ABOUT_THE_TOKEN = new Set(["iss", "aud", "exp", "iat", "nbf", "jti", "nonce", "sid", "auth_time", "at_hash"]);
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

function describe(token) {
  const text = Object.entries(claimsOf(token))
    .filter(([name, value]) => !ABOUT_THE_TOKEN.has(name) && !(name === "sub" && value === "developer"))
    .map(([name, value]) => `${name}=${typeof value === "string" ? value : JSON.stringify(value)}`)
    .join(", ");
  return text.length > LONGEST_DESCRIPTION ? `${text.slice(0, LONGEST_DESCRIPTION)}…` : text || "no claims";
}

/** Add a caller under `id`, or else under the next free number. A token that is known keeps its caller. */
export function addCaller(token, id, examples = []) {
  const known = [...callers.values()].find((caller) => caller.token === token);
  if (known && !id) return known;
  for (let number = 1; !id; number++) id = callers.has(`caller ${number}`) ? undefined : `caller ${number}`;
  callers.set(id, { id, token, examples, title: `${id} (${describe(token)})` });
  return callers.get(id);
}
