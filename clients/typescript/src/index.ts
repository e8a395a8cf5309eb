/** A typed client for a Packhouse reader. Its types are generated from the reader's OpenAPI document. */

import createClient, { type Client as HttpClient } from "openapi-fetch";
import type { components, operations, paths } from "./openapi.js";

export type Schemas = components["schemas"];

export interface CallOptions {
  /** Takes the place of the client's token. An empty one is sent as no token. */
  token?: string;
  signal?: AbortSignal;
}

export interface ClientOptions {
  token?: string;
  /** How long a call may take, with its retries. By default, 30 seconds. */
  timeoutMs?: number;
  fetch?: (request: Request) => Promise<Response>;
}

/** A pack as a model reads it. */
export interface Text {
  text: string;
  trace: string;
  status: Schemas["Pack"]["status"];
}

type QueryString<Name extends keyof operations> = NonNullable<operations[Name]["parameters"]["query"]>;
export type Question = Omit<Schemas["ContextBody"], "format">;
export type Query = Omit<Schemas["Query"], "format">;
export type PackOptions = Omit<QueryString<"pack">, "format">;
export type ImpactOptions = Pick<QueryString<"impact">, "limit" | "max_hops" | "threshold" | "as_of">;

/** A call that the reader refused. `status` is the HTTP status, and `message` the reader's reason. */
export class RequestError extends Error {
  override name = "RequestError";

  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

interface Outcome<Data> {
  data?: Data;
  error?: Schemas["Problem"];
  response: Response;
}

export class Client {
  /** Has every route, with the client's token. Use it for those that have no method here. */
  readonly http: HttpClient<paths>;

  constructor(url: string, options: ClientOptions = {}) {
    const { token, timeoutMs = 30_000, fetch: send = (request) => fetch(request) } = options;
    this.http = createClient<paths>({
      baseUrl: url,
      headers: authorization(token),
      fetch: (request) => sendUntilAccepted(send, request, timeoutMs),
    });
  }

  /** Gets the pack for a question. */
  async ask(body: Question, options?: CallOptions) {
    return (await answer(this.http.POST("/v1/context", { body, ...init(options) }))) as Schemas["QuestionPack"];
  }

  /** Gets the pack for a question as text for a model, with its trace and status. */
  askText(question: Question, options?: CallOptions) {
    const body = { ...question, format: "text" } as const;
    return text(this.http.POST("/v1/context", { body, parseAs: "text", ...init(options) }));
  }

  /** Gets the whole prompt for a question, as chat messages. */
  async prompt(question: Question, options?: CallOptions) {
    const body = { ...question, format: "messages" } as const;
    return (await answer(this.http.POST("/v1/context", { body, ...init(options) }))) as Schemas["Messages"];
  }

  /** Gets the pack of an entity, whose id is `Type:key`. */
  async pack(id: string, query?: PackOptions, options?: CallOptions) {
    const params = { path: splitId(id), query };
    const call = this.http.GET("/v1/packs/{type_name}/{key}", { params, ...init(options) });
    return (await answer(call)) as Schemas["Pack"];
  }

  /** Gets the pack of an entity as text for a model. */
  packText(id: string, query?: PackOptions, options?: CallOptions) {
    const params = { path: splitId(id), query: { ...query, format: "text" } } as const;
    return text(this.http.GET("/v1/packs/{type_name}/{key}", { params, parseAs: "text", ...init(options) }));
  }

  /** Finds the passages that best match the text `q`. */
  search(query: QueryString<"passages">, options?: CallOptions) {
    return answer(this.http.GET("/v1/search", { params: { query }, ...init(options) }));
  }

  /** Lists the entities that depend on an entity. */
  async impact(id: string, query?: ImpactOptions, options?: CallOptions) {
    const params = { path: splitId(id), query };
    const call = this.http.GET("/v1/impact/{type_name}/{key}", { params, ...init(options) });
    return (await answer(call)) as Schemas["BlastRadius"];
  }

  /** Finds entities by the name `q` as it was typed, the closest first. */
  lookup(query: QueryString<"entities">, options?: CallOptions) {
    return answer(this.http.GET("/v1/entities", { params: { query }, ...init(options) }));
  }

  /** Lists the types, fields, relations, collections and decisions that the caller can use. */
  schema(options?: CallOptions) {
    return answer(this.http.GET("/v1/schema", init(options)));
  }

  /** Gets one page of rows. JavaScript rounds a number with more than 15 digits. */
  async query(body: Query, options?: CallOptions) {
    return (await answer(this.http.POST("/v1/query", { body, ...init(options) }))) as Schemas["QueryAnswer"];
  }

  /** Evaluates a decision or an entitlement. */
  decide(name: string, body: Schemas["DecisionBody"] = {}, options?: CallOptions) {
    return answer(this.http.POST("/v1/decisions/{name}", { params: { path: { name } }, body, ...init(options) }));
  }

  /** Reports live changes. The token needs the scope `events:write`. */
  send(events: Record<string, unknown>[], options?: CallOptions) {
    return answer(this.http.POST("/v1/events", { body: { events }, ...init(options) }));
  }

  /** Checks a draft answer against the pack that it was written from. */
  verify(body: Schemas["Claim"], options?: CallOptions) {
    return answer(this.http.POST("/v1/verify", { body, ...init(options) }));
  }

  /** Records which fragments an answer cited, a rating and an outcome. */
  feedback(body: Schemas["Feedback"], options?: CallOptions) {
    return answer(this.http.POST("/v1/feedback", { body, ...init(options) }));
  }

  /** Creates a session or changes its working state. */
  updateSession(name: string, body: Schemas["SessionChange"] = {}, options?: CallOptions) {
    return answer(this.http.PATCH("/v1/sessions/{name}", { params: { path: { name } }, body, ...init(options) }));
  }

  /** Stores one fact for the caller. With `about`, it also shows in that entity's pack for colleagues. */
  remember(body: Schemas["NewMemory"], options?: CallOptions) {
    return answer(this.http.POST("/v1/memories", { body, ...init(options) }));
  }

  /** Lists the caller's memories, or everyone's `about` an entity. With the text `q`, only the best three. */
  memories(query?: QueryString<"memories">, options?: CallOptions) {
    return answer(this.http.GET("/v1/memories", { params: { query }, ...init(options) }));
  }

  /** Deletes a memory by its id. */
  async forget(key: string, options?: CallOptions) {
    await answer(this.http.DELETE("/v1/memories/{key}", { params: { path: { key } }, ...init(options) }));
  }
}

/** Gives the data of a call, or throws its refusal as a `RequestError`. */
export async function answer<Data>(call: Promise<Outcome<Data>>): Promise<Data> {
  const { data, error, response } = await call;
  if (!response.ok) throw new RequestError(response.status, error?.detail ?? response.statusText);
  return data as Data;
}

async function text(call: Promise<Outcome<string>>): Promise<Text> {
  const { headers } = (await call).response;
  const status = headers.get("Packhouse-Status") as Text["status"];
  return { text: await answer(call), trace: headers.get("Packhouse-Trace") as string, status };
}

/** A header of null removes the client's own. */
function authorization(token?: string) {
  return token === undefined ? {} : { Authorization: token?.trim() ? `Bearer ${token.trim()}` : null };
}

function init(options?: CallOptions) {
  return { headers: authorization(options?.token), signal: options?.signal };
}

function splitId(id: string) {
  const colon = id.indexOf(":");
  if (colon < 1) throw new RequestError(400, "Write an entity's id as Type:key.");
  return { type_name: id.slice(0, colon), key: id.slice(colon + 1) };
}

/** Repeats a call that a busy reader turned away before running it, until the time is up. */
async function sendUntilAccepted(send: (request: Request) => Promise<Response>, request: Request, timeoutMs: number) {
  const deadline = Date.now() + timeoutMs;
  const signal = AbortSignal.any([request.signal, AbortSignal.timeout(timeoutMs)]);
  for (;;) {
    const response = await send(new Request(request.clone(), { signal }));
    const wait = response.headers.get("Retry-After") ?? "";
    if (response.status !== 503 || !/^\d+$/.test(wait) || Date.now() + Number(wait) * 1000 > deadline) return response;
    await response.body?.cancel();
    await new Promise((resolve) => setTimeout(resolve, Number(wait) * 1000));
  }
}
