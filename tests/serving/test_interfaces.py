import asyncio
import runpy
import ssl
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import httpx2
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from mcp import Client as McpClient
from mcp import StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from packhouse.client import Client
from packhouse.errors import RequestError
from tests.serving.callers import agent, token
from tests.support import PACKHOUSE, REPOSITORY, event, running, serving

QUESTION = "can I still change the address of order 1072?"
ANSWER = "No, the address cannot be changed. The total is 575 [1]."
IN_TRANSIT = event("e1", "Shipment:SH-5072", set={"status": "in_transit"})


@pytest.fixture(scope="module")
def served(pristine_shop, tmp_path_factory):
    site = pristine_shop.copy(tmp_path_factory.mktemp("served"))
    with serving(site, workers=2) as http:
        yield site, str(http.base_url)


def test_a_scripted_agent_over_the_client(served):
    site, url = served
    with Client(url, token(site, scope="events:write")) as packhouse:
        pack = packhouse.ask_text(QUESTION)
        assert packhouse.decide("address_change", "Order:1072").reason == "The window for changes has closed"
        assert packhouse.send(IN_TRANSIT)[0].status == "applied"
        assert packhouse.decide("address_change", "Order:1072").reason == "Already on its way"
        report = packhouse.verify(pack.trace, ANSWER)
        assert report.ok
        assert packhouse.feedback(pack.trace, report.cited, rating=5).cited == 1
        assert packhouse.replay(pack.trace).text == pack.text
        assert packhouse.search("refund", 1)[0].document
        assert packhouse.pack("OrderLine:1072|1").anchors == ["OrderLine:1072|1"]
        assert packhouse.update_session("..", goal="点").id == ".."
    assert agent(site, roles="engineer").impact("Service:AuthService-v1")[0].hops == 1


async def script(mcp):
    async def call(tool, **arguments):
        result = await mcp.call_tool(tool, arguments)
        assert not result.is_error, result.content
        return result.structured_content

    assert all(tool.description for tool in (await mcp.list_tools()).tools)
    await call("update_session", session="s", goal="Redirect the parcel", facts={"fee": 0.1})
    await call("remember", fact="Address changes are confirmed by email", importance=8)
    pack = await call("ask", question=QUESTION, session="s")
    assert all(words in pack["text"] for words in ("Redirect the parcel", "fee=0.1", "by email"))
    assert (await call("send_events", events=[IN_TRANSIT]))["results"][0]["status"] == "applied"
    assert (await call("decide", name="address_change", entity="Order:1072"))["reason"] == "Already on its way"
    assert (await call("verify_answer", trace=pack["trace"], answer=ANSWER))["ok"]
    assert (await call("give_feedback", trace=pack["trace"], cited=[1], rating=4))["cited"] == 1
    assert (await call("replay_trace", trace=pack["trace"]))["text"] == pack["text"].partition("<working_state>")[0]
    hidden = await mcp.call_tool("get_pack", {"id": "Service:AuthService-v1"})
    assert hidden.is_error
    assert "404: There is no such entity" in hidden.content[0].text
    misspelt = await mcp.call_tool("get_pack", {"id": "Order:1072", "asof": "2020-01-01"})
    assert (misspelt.is_error, "Did you mean 'as_of'?" in misspelt.content[0].text) == (True, True)
    return pack["trace"]


def test_a_scripted_agent_over_mcp_on_stdio(shop):
    async def run():
        claims = "--claim=roles=support", "--claim=scope=events:write"
        arguments = ["-m", "packhouse", "mcp", "-w", str(shop.root), *claims]
        async with McpClient(StdioServerParameters(command=sys.executable, args=arguments)) as mcp:
            await script(mcp)

    asyncio.run(run())
    assert shop.cli("mcp").exit_code == 2


def test_a_scripted_agent_over_mcp_on_http_where_each_token_is_its_own_caller(shop):
    async def as_caller(work, **claims):
        headers = {"Authorization": f"Bearer {token(shop, **claims)}"}
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as line,
            McpClient(streamable_http_client(f"{http.base_url}/mcp", http_client=line)) as mcp,
        ):
            return await work(mcp)

    with running([*PACKHOUSE, "mcp", "-w", shop.root, "--http"]) as http:
        assert http.post("/mcp", json={}).status_code == 401
        assert http.post("/mcp", json={}, headers={"Authorization": "Bearer wrong"}).status_code == 401
        trace = asyncio.run(as_caller(script, scope="events:write"))
        assert asyncio.run(as_caller(lambda mcp: mcp.call_tool("replay_trace", {"trace": trace}), sub="bob")).is_error


def test_200_callers_on_two_workers_never_see_one_anothers_state(served):
    site, url = served
    # Without keep-alive, each call may reach either worker.
    limits, tls = httpx.Limits(max_keepalive_connections=0), ssl.create_default_context()

    def work(number):
        own = f"secret{number}x"
        caller = token(site, sub=f"u{number // 2}", tenant=number % 2)
        with Client(url, caller, timeout=300, transport=httpx.HTTPTransport(tls, limits=limits)) as packhouse:
            packhouse.pack("Order:1072")  # beside packs, a reader turns some of so many questions away
            packhouse.update_session("same", goal=own)
            packhouse.add_turn("same", "user", f"I prefer {own}.")
            packhouse.remember(f"The order code is {own}", 8)
            pack = packhouse.ask("where is order 1072?", session="same")
            seen = repr([pack, packhouse.session("same"), packhouse.memories(), packhouse.replay(pack.trace)])
        return seen.count("secret"), seen.count(own)

    with ThreadPoolExecutor(200) as pool:
        assert set(pool.map(work, range(200))) == {(5, 5)}


def test_of_50_racing_changes_one_wins_and_50_repeats_are_one_memory(served):
    site, url = served
    with Client(url, token(site, sub="racer")) as packhouse, ThreadPoolExecutor(50) as pool:
        version = packhouse.update_session("race", step="pending").version

        def race(_):
            packhouse.remember("Prefers tea", 7)
            try:
                return packhouse.update_session("race", version=version, step="validating").version
            except RequestError as error:
                return error.status

        assert sorted(pool.map(race, range(50))) == [2] + [412] * 49
        assert [one.uses for one in packhouse.memories()] == [49]


def test_the_routes_keep_to_their_openapi_document(shop):
    app, headers = shop.client.application, shop.headers(sub="ann", roles=["support", "engineer"], scope="events:write")
    schema = schemathesis.openapi.from_wsgi("/openapi.json?formats=all", app)
    schema.validate()
    schemathesis.openapi.from_wsgi("/openapi.json", app).validate()
    checks = [not_a_server_error, response_schema_conformance, content_type_conformance]
    ann = agent(shop, roles=["support", "engineer"])
    ann.update_session("s")
    ann.add_tool_call("s", "t", {}, [1])
    real = {"type_name": "Service", "key": "AuthService-v1", "name": "s", "board": "refund", "number": 1}
    real["trace"] = ann.ask(QUESTION, session="s").trace
    operations = [result.ok() for result in schema.get_all_operations()]
    routes = {rule.rule for rule in app.url_map.iter_rules() if rule.rule.startswith("/v1")}
    assert len({one.path for one in operations if one.path.startswith("/v1")}) == len(routes)
    for operation in sorted(operations, key=lambda one: one.method == "delete"):

        @settings(max_examples=5, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
        @given(operation.as_strategy())
        def keeps_to_it(case):
            case.call_and_validate(headers=headers, checks=checks)
            if case.path_parameters:  # once more with things that exist
                case.path_parameters = {name: real.get(name, value) for name, value in case.path_parameters.items()}
                case.call_and_validate(headers=headers, checks=checks)

        keeps_to_it()


def test_the_langgraph_example_mends_a_flagged_draft_or_hands_over(shop):
    build = runpy.run_path(str(REPOSITORY / "examples" / "langgraph" / "agent.py"))["build"]

    def scripted_model(messages):
        return ANSWER if "576: Order:1072 has total=575" in messages[-1]["content"] else ANSWER.replace("575", "576")

    task = {"session": "s", "question": QUESTION}
    assert build(agent(shop), scripted_model).invoke(task)["answer"] == ANSWER
    assert "colleague" in build(agent(shop), lambda _: "It costs 9999.").invoke(task)["answer"]
