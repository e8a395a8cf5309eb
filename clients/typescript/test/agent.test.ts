/** Uses the packed client as an application would. tests/serving/test_typescript.py starts the reader and runs this. */

import assert from "node:assert/strict";
import { test } from "node:test";
import createClient from "openapi-fetch";
import { answer, Client } from "packhouse-client";
import type { paths } from "./served.js";

const { READER: url = "", SUPPORT: token = "", STRANGER: stranger = "" } = process.env;
const packhouse = new Client(url, { token });

test("types that are generated from /openapi.json with the defaults need no cast", async () => {
  const plain = createClient<paths>({ baseUrl: url, headers: { Authorization: `Bearer ${token}` } });
  const { data } = await plain.POST("/v1/context", { body: { query: "refund" } });
  assert.ok(data);
  assert.match(data.fragments[0].text, /five days/);
});

test("an agent asks, checks its draft and gives feedback", async () => {
  await packhouse.updateSession("聊天 1", { goal: "Find the total", facts: { order: 1 } });
  const pack = await packhouse.askText({ query: "order 1", session: "聊天 1" });
  assert.match(pack.text, /Find the total/);
  assert.equal((await packhouse.verify({ trace: pack.trace, answer: "The total is 999 [1]." })).ok, false);
  assert.equal((await packhouse.feedback({ trace: pack.trace, cited: [1], rating: 5 })).cited, 1);
  assert.equal((await packhouse.askText({ query: "xylophone quasar" })).status, "insufficient");
  assert.deepEqual((await packhouse.ask({ query: "order 1" })).anchors, ["Order:1"]);
  assert.equal((await packhouse.prompt({ query: "order 1" })).messages.at(-1)?.role, "user");
  assert.equal((await answer(packhouse.http.GET("/v1/traces/{trace}", { params: { path: pack } }))).exact, true);
});

test("an agent reads the graph and reports a change", async () => {
  assert.ok((await packhouse.schema()).types.some((type) => type.name === "Order"));
  assert.deepEqual((await packhouse.query({ type: "Order", measures: [{ name: "n", op: "count" }] })).rows, [{ n: 5 }]);
  assert.equal((await packhouse.lookup({ q: "ann archer" })).results[0].id, "Customer:ann");
  assert.deepEqual((await packhouse.pack("Item:1|2")).anchors, ["Item:1|2"]);
  assert.match((await packhouse.search({ q: "地址", k: 1 })).results[0].text, /收货地址/);
  assert.deepEqual((await packhouse.impact("Customer:cy")).affected.map((one) => one.id), ["Order:5"]);
  assert.equal((await packhouse.decide("cancel", { entity: "Order:1", inputs: { amount: 1 } })).outcome, "allow");
  const event = { id: "e", entity: "Order:2", at: "2024-03-01", set: { status: "lost" } };
  assert.equal((await packhouse.send([event])).results[0].status, "applied");
  assert.match((await packhouse.packText("Order:2")).text, /status=lost/);
});

test("a memory is kept until it is forgotten", async () => {
  await packhouse.remember({ fact: "Prefers invoices as PDF", importance: 8 });
  const [memory] = await packhouse.memories({ q: "invoices" });
  await packhouse.forget(memory.id);
  assert.deepEqual(await packhouse.memories(), []);
});

test("a call's own token replaces the client's, and a refusal has the reader's reason", async () => {
  await assert.rejects(packhouse.pack("Order:1", {}, { token: stranger }), { status: 404, message: /no such entity/ });
  await assert.rejects(packhouse.packText("Order:1", {}, { token: "" }), { name: "RequestError", status: 401 });
  // @ts-expect-error: the compiler refuses a misspelt field, as the reader does
  await assert.rejects(packhouse.ask({ query: "order 1", budgit: 5 }), { status: 400 });
});

test("only a call that a busy reader turned away is repeated", async () => {
  const busy = (headers: Record<string, string>) => {
    const replies = [new Response(null, { status: 503, headers })];
    return new Client(url, { token, fetch: async (request) => replies.pop() ?? fetch(request) });
  };
  assert.equal((await busy({ "Retry-After": "0" }).ask({ query: "order 1" })).status, "ok");
  await assert.rejects(busy({ "Retry-After": "60" }).schema(), { status: 503 });
  await assert.rejects(busy({}).schema(), { status: 503 });
});
