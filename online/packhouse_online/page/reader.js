// Calls the reader's routes, and turns each way that a call can fail into a plain sentence.

const ROOT = new URL("..", import.meta.url);
const TIMEOUT_SECONDS = 60;
const EXACT_DIGITS = 15;

export class ReaderError extends Error {
  /** `status` is set only if the reader itself refused the call. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** Parse JSON. A number with more digits than a float holds keeps them, where the browser can do that. */
export const parseJson = (text) =>
  JSON.parse(text, (_, value, context) =>
    typeof value === "number" && context?.source.length > EXACT_DIGITS ? JSON.rawJSON(context.source) : value);

const withoutEmpty = (values) => Object.fromEntries(Object.entries(values).filter(([, value]) => value));

export function get(path, parameters = {}) {
  const query = `${new URLSearchParams(withoutEmpty(parameters))}`;
  return { method: "GET", path: query ? `${path}?${query}` : path };
}

export const post = (path, body, optional = {}) =>
  ({ method: "POST", path, body: JSON.stringify({ ...body, ...withoutEmpty(optional) }) });

export function asCurl({ path, body }) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  return `curl -H "Authorization: Bearer $TOKEN" ${quoted(new URL(path, ROOT).href)}${body ? ` -d ${quoted(body)}` : ""}`;
}

/** Send a request from `get` or `post` with a caller's token, and return the JSON answer. */
export async function send(caller, { method, path, body }) {
  const headers = withoutEmpty({
    Authorization: caller && `Bearer ${caller.token}`,
    "Content-Type": body && "application/json",
  });
  const signal = AbortSignal.timeout(TIMEOUT_SECONDS * 1000);
  let response, text;
  try {
    response = await fetch(new URL(path, ROOT), { method, headers, body, signal, cache: "no-store", redirect: "manual" });
    text = await response.text();
  } catch {
    throw new ReaderError(signal.aborted
      ? `The reader did not answer within ${TIMEOUT_SECONDS} seconds. It may be overloaded, so try again shortly.`
      : `The reader at ${ROOT.host} cannot be reached. Check that it is still running, and try again.`);
  }
  return readAnswer(response, text);
}

function readAnswer(response, text) {
  if (response.type === "opaqueredirect") {
    throw new ReaderError("A proxy redirected the call before it reached the reader. You may need to sign in to it again.");
  }
  const type = response.headers.get("Content-Type") ?? "";
  if (response.ok && type.startsWith("application/json")) return parseJson(text);
  if (!type.startsWith("application/problem+json")) {
    throw new ReaderError(
      `A proxy answered in the reader's place, with status ${response.status}. ` +
      "Check that the reader is running, and that the proxy passes /v1/ on to it.");
  }
  const { detail } = parseJson(text);
  if (response.status !== 401) throw new ReaderError(detail, response.status);
  throw new ReaderError(detail.startsWith("Send a token")
    ? "The token did not reach the reader. A proxy may be removing the Authorization header."
    : `${detail} Paste another under “Add a caller”.`, 401);
}

export const fetchSchema = (caller) => send(caller, get("v1/schema"));
export const fetchTrace = (caller, trace) => send(caller, get(`v1/traces/${encodeURIComponent(trace)}`));
