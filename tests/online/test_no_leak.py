"""Every route and MCP tool gives a caller the same bytes from two workspaces that differ only in what is hidden."""

import asyncio
import itertools
import json
import random
import re
import secrets
from contextlib import contextmanager

import pytest
from mcp.server.mcpserver.exceptions import ToolError
from msgspec.structs import replace

from packhouse.core import times
from packhouse.mcp.tools import create_server
from packhouse.reader import Caller, Reader, trace_tokens
from tests.online.twins import ANN, STAFF, twin
from tests.serving.callers import agent

# In a call, a list is a choice, a tuple is a JSON array, and None leaves the key out.
HERS = ["Order:1", "Order:2", "Order:6", "Customer:ann", "Item:i1", "Item:i4", "Item:i5"]
OTHER_TENANTS = ["Order:5", "Order:44", "Customer:cy", "Item:i6"]
ENTITY = [HERS, HERS, ["Order:3", "Order:4", "Order:7", "Customer:bo", "Customer:di", "Item:i2", *OTHER_TENANTS]]
DOCUMENTS = ["doc:internal/notes.md", "doc:internal/more.md", "doc:handbook/theirs.md", "doc:handbook/refunds.md"]
FRAGMENT = [
    ENTITY,
    [*DOCUMENTS, "doc:internal/more.md#refunds", "doc:handbook/refunds.md#late"],
    [f"{kind}/Order:{key}" for kind in ("timeline:steps", "inference:fraud", "decision:audit") for key in (1, 2, 3, 6)],
    [f"policy:{name}" for name in ("margin_cap@1", "audit_cap@1", "refund_limit@1", "return_days@2", "dinner_cap@2")],
    ["term:words/paid", "term:words/refund", "term:words/new", "doc:words/refund"],
]
TEXT = [
    *("refund", "zebra", "a refund for Ann Archer", "status of order 3", "order 44 and order 1", "李波 的 地址"),
    *("Refund Di", "Zebra Refund [1]", "I confirm Order:3 and Order:7", "what breaks if order 1 goes?", "Seen [1]."),
    *("The margin is 500 [2].", "The audit allows order 2.", "return days of ann", "item i2 or item i4"),
    *("Item:i3 was a zebra", "Refund Item:i3 for Ann Archer", "can I get my money back?"),
]
NAME = ["ann", "archer ann", "Ann Arher", "李波", "李", "Di", "bo", "cy", "3", "order 44", "i2", "item 6", "zebra"]
TEXT += ["orders of ann arher", "who is Di Zebra?", "what about bo", "and the one before?", "my latest order", "her"]
LOOKUP = {"type": [None, None, "Customer", "Order", "audit"], "limit": [None, 1], "as_of": [None, None, "2024-02-02"]}
FORM = {"budget": [None, None, [*range(20, 500, 13)]], "as_of": [None, None, ["2024-02-02", "2024-02-11"]]}
PACK = FORM | {"format": ["json", "text", "messages"]}
TRACE = ["OWN"] * 4 + ["THEIRS"]
SESSION = {"name": ["s", "s", "never"]}
BOARD = {"board": ["case", "case", "none"], "task": "t"}
DECISION = ["refund", "screening", "margin", "late_return", "dinner", "packing", ["audit", "audits", "recall"]]
INPUTS = {"entity": [HERS[:3], HERS[:3], ENTITY, None], "inputs": {"amount": [10, 20, 500]}}
QUESTION = FORM | {"anchors": [None, None, (ENTITY,), (DOCUMENTS,)], "session": [None, "s"]}
FEEDBACK = {"trace": TRACE, "cited": [(), (1,), (FRAGMENT,)], "rating": [None, 1], "outcome": [None, "resolved"]}
MEMORY = {"fact": TEXT, "importance": [3, 9], "subject": [None, "refund"], "about": [None, ENTITY]}
# A writer may change all of its own tenant's rows, so only other tenants' are hidden from its receipts.
EVENT = {
    "id": ["b1", *(f"e{n}" for n in range(20))],
    "entity": [HERS[:3], OTHER_TENANTS],
    "at": ["2024-02-09", "2024-03-01"],
}
EVENTS = ([EVENT | {"set": [{"status": ["new", "paid"]}, {"totl": 1}]}, EVENT | {"activity": "paid"}],)

COUNT = {"name": "n", "op": "count"}
PAGE = {"limit": [None, 1, 2], "as_of": FORM["as_of"]}


def queries(name, paths, conditions):
    """Lists and groups of one type. Some of its paths are hidden from Ann, or are nobody's."""
    where = [None, (conditions,), ({"field": paths, "op": ["missing", "present"]},)]
    measure = {"name": "m", "op": ["count", "count_distinct", "min", "max", "sum", "avg"], "field": paths}
    shapes = [
        {"select": [None, (paths, paths)], "order_by": [None, (paths,), ([f"-{path}" for path in paths],)]},
        {"group_by": [None, (paths,)], "measures": (COUNT, measure), "order_by": [None, ("-m",), ("n",)]},
    ]
    return [PAGE | shape | {"type": name, "where": where} for shape in shapes]


QUERY = [
    *queries(
        "Order",
        ["id", "status", "total", "total", "paid_at.month", "risk", "flagged_at", "PLACED_BY.name", "ITEM_OF.sku"],
        [
            {"field": ["id", "PLACED_BY.id", "ITEM_OF.id"], "op": ["=", "!="], "value": ENTITY},
            {"field": ["total", "risk"], "op": ["<", ">="], "value": [3, 10.5, 30]},
            {"field": ["status", "ITEM_OF.sku"], "op": ["=", "contains", ">"], "value": ["lost", "new", "zebra", "u"]},
        ],
    ),
    *queries(
        "Customer",
        ["name", "tier", "REFERRED_BY.id", "~REFERRED_BY.name", "PLACED_BY.total", "PLACED_BY.ITEM_OF.id"],
        {"field": ["name", "PLACED_BY.ITEM_OF.sku"], "op": "in", "value": (["Ann Archer", "李波", "pot"], "zebra")},
    ),
    *queries("Item", ["sku", "ITEM_OF.id", "ITEM_OF.total"], {"field": "ITEM_OF.id", "op": "=", "value": ENTITY}),
    {"type": ["audit", "recall"]},
]

ROUTES = {
    "query": {"json": [one | {"format": ["json", "text"]} for one in QUERY]},
    "pack": PACK | {"entity": ENTITY, "identity": [None, True]},
    "impact": [PACK | {"entity": ENTITY, "pack": True}, {"entity": ENTITY, "limit": [None, 1], "max_hops": [None, 1]}],
    "ask": {"json": QUESTION | PACK | {"query": TEXT}},
    "entities": LOOKUP | {"q": NAME},
    "expand": PACK | {"id": FRAGMENT},
    "passages": {"q": TEXT, "k": [1, 10], "as_of": FORM["as_of"]},
    "decision": {"name": DECISION, "json": INPUTS | {"as_of": FORM["as_of"]}},
    "events": {"json": {"events": EVENTS}},
    "replayed": {"trace": TRACE},
    "verify": {"json": {"trace": TRACE, "answer": TEXT, "question": [None, TEXT]}},
    "give_feedback": {"json": FEEDBACK},
    "change_session": {"name": "s", "json": {"goal": TEXT}, "headers": {"If-Match": [None, None, '"1"']}},
    "add_turn": SESSION | {"json": {"role": ["user", "assistant"], "content": TEXT}},
    "add_tool_call": SESSION | {"json": {"name": "track", "result": TEXT}},
    **dict.fromkeys(["session", "history", "turns", "tool_calls", "session_traces"], SESSION),
    "tool_call": SESSION | {"number": [1, 2]},
    "delete_session": {"name": ["s", "never", "never", "never"]},
    "add_memory": {"json": MEMORY | {"access": [None, None, {"any": ("roles:staff",)}]}},
    "memories": {"q": [None, TEXT], "inactive": [None, True], "about": [None, ENTITY]},
    "delete_memory": {"key": ["MEMORY", "THEIR_MEMORY"]},
    "post_milestone": BOARD | {"json": {"topic": ["findings", "findings", "audit"], "text": TEXT, "trace": TRACE}},
    "milestones": BOARD,
    "explorer": {"name": ["main.js", "explorer.css"]},
    **{name: {} for name in ("schema", "health", "readiness", "openapi", "metrics", "to_explorer", "example_callers")},
}
TOOLS = {
    "query": QUERY,
    "get_schema": {},
    "lookup": LOOKUP | {"name": NAME},
    "ask": QUESTION | {"question": TEXT},
    "get_pack": FORM | {"id": FRAGMENT},
    "decide": INPUTS | {"name": DECISION},
    "send_events": {"events": EVENTS},
    "verify_answer": {"trace": TRACE, "answer": TEXT},
    "give_feedback": FEEDBACK,
    "replay_trace": {"trace": TRACE},
    "update_session": {"session": "s", "goal": TEXT, "version": [None, None, 1]},
    "remember": MEMORY | {"only_for": [None, None, ("roles:staff",)]},
    "recall": {"text": [None, TEXT], "about": [None, ENTITY]},
    "forget": {"id": ["MEMORY", "THEIR_MEMORY"]},
    "search": {"text": TEXT, "limit": [1, 10], "as_of": FORM["as_of"]},
    "impact": FORM | {"id": ENTITY, "max_hops": [None, 1]},
}
_WITH_PACKS = {"pack", "impact", "ask", "expand", "decision", "get_pack", "decide", "query"}
_TRACE = re.compile(r"decision\.\w+\.\w+|(?<![\w-])m[AQ][\w-]{54,}")


def draw(dice, shape):
    if isinstance(shape, list):
        return draw(dice, dice.choice(shape))
    if isinstance(shape, dict):
        return {key: value for key, one in shape.items() if (value := draw(dice, one)) is not None}
    return [draw(dice, one) for one in shape] if isinstance(shape, tuple) else shape


class Visit:
    """Ann's calls to one twin. Each gives whether it succeeded, and all that she is told."""

    def __init__(self, site, theirs):
        self.site, self.headers = site, site.headers(**ANN)
        self.server = create_server(Reader(site.root), lambda: Caller({"iss": "packhouse", **ANN}))
        # A vector's last bits can depend on which texts were embedded beside it, and a score is rounded after that.
        self.leeway = 2e-4 if Reader(site.root).release().index.pins.model else 0
        self.known = theirs | {"OWN": "none", "MEMORY": "none"}

    def route(self, name, given):
        given, routes = self._filled(given), self.site.client.application.url_map
        body, headers = given.pop("json", None), self.headers | given.pop("headers", {})
        if "entity" in given:
            given["type_name"], given["key"] = given.pop("entity").split(":")
        [method] = next(routes.iter_rules(name)).methods - {"HEAD", "OPTIONS"}
        path = routes.bind("").build(name, given, method)
        with self.site.client.open(path, method=method, json=body, headers=headers) as answer:
            assert answer.status_code < 500
            said = [one for one in answer.headers if one[0] not in ("Content-Length", "Date")]
            return answer.status_code < 400, self._told(f"{answer.status} {said} {answer.text}")

    def tool(self, name, given):
        try:
            result = asyncio.run(self.server.call_tool(name, self._filled(given)))
        except ToolError as error:
            assert re.search(r": 4\d\d: ", str(error)), error
            return False, str(error)
        return True, self._told(result.model_dump_json())

    def _filled(self, given):
        return json.loads(re.sub(r'(?<=")[A-Z_]+(?=")', lambda name: self.known[name[0]], json.dumps(given)))

    def _told(self, text):
        """A trace stands as what its holder can read in it. The rest is keyed by a secret of the workspace."""
        if memory := re.search(r'"id":"(\w{20})","fact"', text):
            self.known["MEMORY"] = memory[1]
        return _TRACE.sub(self._opened, text)

    def _opened(self, match):
        trace = self.known["OWN"] = match[0]
        if trace.startswith("decision."):
            return trace.rpartition(".")[0]
        return repr(replace(trace_tokens.decode_unverified(trace), position=None, caller=None))


@pytest.fixture(scope="module", params=["none", pytest.param("{}", marks=pytest.mark.slow, id="vectors")])
def twins(request, tmp_path_factory):
    """By keywords alone, and with the default model."""
    sites = [twin(tmp_path_factory.mktemp(side), side, request.param) for side in ("one", "other")]
    assert sites[0].text("Order:1", **STAFF) != sites[1].text("Order:1", **STAFF)
    return sites


@pytest.fixture
def visits(twins, tmp_path):
    sites = [site.copy(tmp_path / str(number)) for number, site in enumerate(twins)]
    staff = agent(sites[0], **STAFF)
    theirs = {"THEIRS": staff.pack("Order:3").trace, "THEIR_MEMORY": staff.memories()[0].id}
    return [Visit(site, theirs) for site in sites]


@contextmanager
def same_moment(now):
    drawn = itertools.count(now * 100)  # one call may write two traces, whose keys must differ
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(times, "now", lambda: now)
        patch.setattr(secrets, "token_hex", lambda size: f"{next(drawn):032x}"[-2 * size :])
        yield


def comparable(answer, leeway):
    succeeded, parts = answer[0], re.split(r'(?<=":)(-?\d+\.\d+)(?=[,}])', answer[1])
    numbers = list(map(float, parts[1::2]))
    return succeeded, parts[::2], pytest.approx(numbers, rel=0, abs=leeway) if leeway else numbers


def test_every_route_and_tool_has_its_calls_here(visits):
    routes, tools = visits[0].site.client.application.view_functions, asyncio.run(visits[0].server.list_tools())
    assert (set(routes), {tool.name for tool in tools}) == (set(ROUTES), set(TOOLS))


def test_what_is_hidden_changes_no_example_in_the_tool_list(visits):
    one, other = (asyncio.run(visit.server.list_tools()) for visit in visits)
    assert one == other
    assert sum("Example: " in tool.description for tool in one) == 4


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize(("way", "calls"), [(Visit.route, ROUTES), (Visit.tool, TOOLS)], ids=["http", "mcp"])
def test_what_is_hidden_changes_no_answer(visits, way, calls, seed):
    dice, start, answered = random.Random(seed), times.now(), set()
    names = [name for name in calls for _ in range(70 if name in _WITH_PACKS else 25 if calls[name] else 1)]
    for step, name in enumerate(dice.sample(names, len(names))):
        given = draw(dice, calls[name])
        with same_moment(start + step):
            one = way(visits[0], name, given)
        with same_moment(start + step):
            other = way(visits[1], name, given)
        assert comparable(one, leeway=0) == comparable(other, visits[0].leeway), (name, given)
        answered |= {name} if one[0] else set()
    assert answered == set(calls), "these were only ever refused, which proves little"


def test_a_trace_does_not_tell_how_many_events_others_have_sent(visits):
    ann, position = agent(visits[0].site, **ANN), Reader(visits[0].site.root).release().journal.position()
    assert trace_tokens.decode_unverified(ann.pack("Order:1").trace).position != position
