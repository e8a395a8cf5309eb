"""Every command, route and MCP tool, on the example shop, on 100,000 generated entities and on Olist.

Each workspace has a day's work in its journal, and no embedding: the search benchmark times that.
"""

import asyncio
import http.client
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import httpx
import mcp
import yaml

from benchmarks import generate, serving
from packhouse.cli import main
from packhouse.client import Client
from packhouse.config import Workspace
from packhouse.core.state_paths import StatePaths
from packhouse.integrations.object_storage.upload import upload_releases
from packhouse.pipeline.runner.build import build
from packhouse.reader import Reader
from packhouse.serving.bearer_tokens import sign_development_token
from packhouse_online import create_app

EXAMPLES = Path(__file__).parent.parent / "examples"
CLAIMS = {"sub": "bench", "roles": "support", "scope": "events:write"}
CLAIM_OPTIONS = [f"--claim={name}={value}" for name, value in CLAIMS.items()]
ADDED = """
embedding: none
impact: {relations: [PLACED_BY, %s], max_hops: 2}
decisions: {review: {entity: Order, rules: [{when: "has(entity.%s)", outcome: allowed}]}}
boards: {case: {clerk: {access: {any: ["roles:support"]}, reads: notes, writes: notes}}}
"""
PACKHOUSE = [sys.executable, "-m", "packhouse"]
REPEATS = 15
Timings = Iterator[tuple[str, str, float]]
"""The call, the interface and the seconds."""


class Subject(NamedTuple):
    root: Path
    field: str
    """Of an order."""
    question: str
    """With `{}` for an order's key."""
    hub: str
    events: int
    """How many the journal holds that no build has folded in."""


def subjects(folder: Path) -> Iterator[tuple[str, Subject]]:
    def added(root: Path, relation: str, field: str, **more: Any) -> tuple[Path, str]:
        config = yaml.safe_load((root / "packhouse.yml").read_text()) | yaml.safe_load(ADDED % (relation, field))
        config.setdefault("policies", []).append({"name": "trial", "value": "first wording"})
        (root / "packhouse.yml").write_text(yaml.safe_dump(config | more, sort_keys=False))
        return root, field

    def example(name: str) -> Path:
        return shutil.copytree(EXAMPLES / name, folder / name, ignore=shutil.ignore_patterns(".*"))

    shop = added(example("shop"), "LINE_OF", "status")
    yield "shop", Subject(*shop, "can I get a refund for order {}?", "Customer:C02", 100)
    generate.write(folder / "generated", generate.tables(100_000, seed=7))
    manuals = {"manuals": {"source": "products", "key": "id", "text": "name"}}
    large = added(folder / "generated", "CONTAINS", "status", documents=manuals)
    yield "generated", Subject(*large, "late parcel refund of order {}", "Product:0", 20_000)
    if Path(os.environ.get("PACKHOUSE_DATA", folder), "olist-sample").is_dir():
        olist, hub = added(example("olist"), "SOLD_BY", "order_status"), "Seller:4c18691b6037662be2df78a765d98ab5"
        yield "Olist", Subject(*olist, "订单 {} 可以七日内退货吗?", hub, 20_000)


class Calls:
    """Each method call gives new arguments, about another order."""

    def __init__(self, subject: Subject, client: Client) -> None:
        ids = Reader(subject.root).release().graph.ids
        self.orders = [ids[node] for node in range(len(ids)) if ids[node].startswith("Order:")]
        self.subject, self.client, self._numbers = subject, client, itertools.count()

    def order(self) -> str:
        return self.orders[next(self._numbers) * 7919 % len(self.orders)]

    def question(self) -> str:
        return self.subject.question.format(self.order().partition(":")[2])

    def event(self) -> dict[str, Any]:
        name = f"e{next(self._numbers):09}"
        return {"id": name, "entity": self.order(), "at": "2026-01-01", "set": {self.subject.field: name}}

    def work_a_day(self) -> None:
        client = self.client
        client.update_session("s", goal="Settle a refund")
        for number in range(200):
            client.add_turn("s", "user", f"I confirm step {number} of {self.order()}.")
            client.add_tool_call("s", "track", {"step": number}, {"parcels": list(range(50))})
            client.remember(f"The refund of {self.order()} goes to account {number}", 8)
            client.feedback(client.ask(self.question(), session="s").trace, rating=1 + number % 5)
        client.send(*(self.event() for _ in range(self.subject.events)))

    def trace(self) -> str:
        """Of a pack that an event has followed, as on any busy reader."""
        trace = self.client.pack(self.order()).trace
        self.client.send(self.event())
        self.client.pack(self.order())
        return trace

    def table(self) -> Iterator[tuple[str, Callable[[], tuple[Any, ...]], str, str]]:
        """The client's method and its arguments, then the MCP tool and the command that take the same."""
        client, order, question, trace = self.client, self.order, self.question, self.trace
        yield "pack", lambda: (order(),), "get_pack id", "pack"
        yield "ask", lambda: (question(),), "ask question", "ask"
        yield "search", lambda: (question(),), "search text", "search"
        yield "expand", lambda: (order(),), "", "expand"
        yield "impact", lambda: (self.subject.hub,), "impact id", "impact"
        yield "schema", lambda: (), "get_schema", ""
        yield "lookup", lambda: (order().partition(":")[2],), "lookup name", ""
        yield "query", lambda: ({"type": "Order"},), "query type", ""
        yield "decide", lambda: ("review", order()), "decide name entity", "decide"
        yield "send", lambda: (self.event(),), "send_events events", ""
        yield "replay", lambda: (trace(),), "replay_trace trace", "trace"
        yield "verify", lambda: (trace(), "It is on its way [1]."), "verify_answer trace answer", ""
        yield "feedback", lambda: (trace(), [1]), "give_feedback trace cited", ""
        yield "update_session", lambda: ("s",), "update_session session", ""
        yield "session", lambda: ("s",), "", ""
        yield "add_turn", lambda: ("s", "user", question()), "", ""
        yield "add_tool_call", lambda: ("s", "track", {"id": order()}, [1]), "", ""
        yield "tool_call", lambda: ("s", 7), "", ""
        yield "delete_session", lambda: (client.update_session("brief").id,), "", ""
        yield "remember", lambda: (question(), 8), "remember fact importance", ""
        yield "memories", lambda: (question(),), "recall text", ""
        yield "forget", lambda: (client.remember(question(), 8).memory.id,), "forget id", ""
        yield "post_milestone", lambda: ("case", "t", "notes", "Seen [1].", trace()), "", ""
        yield "milestones", lambda: ("case", "t"), "", ""


def seconds(call: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - began


def over_http(calls: Calls, address: str, token: str) -> Timings:
    """HTTP alone sends the client's request through the standard library, and decodes nothing."""
    connection = http.client.HTTPConnection(address.removeprefix("http://"))

    def fetch(method: str, path: str, body: bytes | None = None) -> None:
        connection.request(method, path, body, {"Authorization": f"Bearer {token}"})
        response = connection.getresponse()
        assert response.status < 300, response.read()
        response.read()

    def request_of(method: str, arguments: tuple[Any, ...]) -> tuple[str, str, bytes]:
        def stop(request: httpx.Request) -> httpx.Response:
            raise StopIteration(request.method, request.url.raw_path.decode(), request.content)

        try:
            getattr(Client(address, token, transport=httpx.MockTransport(stop)), method)(*arguments)
        except StopIteration as made:
            return made.args
        raise AssertionError(method)

    for method, arguments, *_ in calls.table():
        connection.close()  # the server drops one that idles
        yield method, "HTTP", median(seconds(fetch, *request_of(method, arguments())) for _ in range(REPEATS))
        yield method, "Client", median(seconds(getattr(calls.client, method), *arguments()) for _ in range(REPEATS))
    of_session = (f"/v1/sessions/s/{part}" for part in ("history", "turns", "tools", "traces"))
    for path in (*of_session, "/healthz", "/readyz", "/metrics", "/openapi.json", "/explorer"):
        yield path, "HTTP", median(seconds(fetch, "GET", path) for _ in range(REPEATS))


async def over_mcp(calls: Calls) -> list[tuple[str, str, float]]:
    command, began = [*PACKHOUSE[1:], "mcp", "-w", str(calls.subject.root), *CLAIM_OPTIONS], time.perf_counter()
    async with mcp.Client(mcp.StdioServerParameters(command=sys.executable, args=command)) as host:
        left = {tool.name for tool in (await host.list_tools()).tools}
        found = [("packhouse mcp", "Command", time.perf_counter() - began)]
        for method, arguments, (tool, *names) in ((*row[:2], row[2].split()) for row in calls.table() if row[2]):
            took = []
            for _ in range(REPEATS):
                values = [list(arguments())] if method == "send" else arguments()
                given = values[0] if method == "query" else dict(zip(names, values, strict=True))
                began = time.perf_counter()
                result = await host.call_tool(tool, given)
                took.append(time.perf_counter() - began)
                assert not result.is_error, result.content
            found.append((method, "MCP", median(took)))
            left.remove(tool)
    assert not left, left
    return found


def run(root: Path, *arguments: str) -> float:
    return seconds(partial(subprocess.check_output, [*PACKHOUSE, *arguments], cwd=root))


def start(root: Path, ready: Callable[[], object], *arguments: str) -> float:
    """The seconds until a command that runs for ever is `ready`."""
    began = time.perf_counter()
    with subprocess.Popen([*PACKHOUSE, *arguments], cwd=root, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    if ready():
                        return time.perf_counter() - began
                time.sleep(0.01)
        finally:
            process.terminate()
    raise AssertionError(f"{arguments} did not start")


def start_server(root: Path, command: str, health: str) -> float:
    port = serving.free_port()
    return start(
        root, lambda: serving.HTTP.get(f"http://127.0.0.1:{port}{health}").is_success, command, f"--port={port}"
    )


def start_mirror(root: Path) -> float:
    """The store is a folder. Neither sending nor mirroring opens the journal, which only has to be named."""
    keys = f"store: {{url: 'file://{root}-store'}}\njournal: {{url: 'postgresql:///unused'}}\n"
    (host := root.with_name(f"{root.name}-mirror")).mkdir()
    for folder in (root, host):
        (folder / "packhouse.yml").write_text(keys)
    upload_releases(StatePaths.of(root))
    return start(host, StatePaths.of(host).pointer.exists, "mirror")


def by_command(calls: Calls) -> Timings:
    """Each in a new process. Those that change the workspace come last, and run once."""
    root, tables = calls.subject.root, calls.subject.root.with_name(f"{calls.subject.root.name}-tables")
    for method, arguments, _, name in calls.table():
        if name:
            command = name, *arguments(), *CLAIM_OPTIONS * (name != "trace")
            yield method, "Command", min(run(root, *command) for _ in range(2))
    (root / "events.jsonl").write_text(json.dumps(event := calls.event()))
    (root / "cases.json").write_text(json.dumps([{"query": calls.question(), "expected": []} for _ in range(20)]))
    tables.mkdir()
    for path in filter(None, (source.path for source in Workspace.open(root).config.sources.values())):
        shutil.copy(root / path, tables)
    yield "verify", "Command", run(root, "verify", calls.order(), "Seen [1].", *CLAIM_OPTIONS)
    yield "send", "Command", run(root, "ingest", "events.jsonl")
    yield "packhouse serve", "Command", start_server(root, "serve", "/readyz")
    plain = ("--help", "releases", "batches", "causes", "review", "feedback", "learn", "usage", "check", "report")
    commands = {name: [] for name in (*plain, "journal", "airflow --dag-file")}
    commands |= {"token": CLAIM_OPTIONS, "eval": ["cases.json", *CLAIM_OPTIONS], "init": [str(tables)]}
    commands |= {"retract": [event["id"]], "diff": [], "task land": ["--result=landed.json"], "build": []}
    commands |= {"rollback": [], "approve --canary": ["1", "--yes"], "canary": [], "canary promote": []}
    for name, more in (commands | {"erase": [calls.order(), "--yes"]}).items():
        if name.startswith("approve"):
            (root / "packhouse.yml").write_text((root / "packhouse.yml").read_text().replace("first wording", "second"))
        yield f"packhouse {name}", "Command", run(root, *name.split(), *more)
    yield "packhouse mirror", "Command", start_mirror(root)


def on_the_demo(folder: Path) -> Timings:
    """These take as long whatever the workspace. The demo embeds its documents."""
    yield "packhouse demo", "Command", run(folder, "demo", "--no-serve")
    yield "packhouse airflow", "Command", start_server(folder / "packhouse-demo", "airflow", "/api/v2/version")


def measure(subject: Subject) -> Timings:
    build(Workspace.open(subject.root))
    token = sign_development_token(StatePaths.of(subject.root), CLAIMS, 3600)
    with serving.served(partial(create_app, subject.root)) as (address, _), Client(address, token) as client:
        calls = Calls(subject, client)
        calls.work_a_day()
        yield from over_http(calls, address, token)
        yield from asyncio.run(over_mcp(calls))
        yield from by_command(calls)


def table() -> str:
    """In Markdown."""
    interfaces = "HTTP", "Client", "MCP", "Command"
    cells: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as folder:
        measured = {name: list(measure(subject)) for name, subject in subjects(Path(folder))}
        for call, interface, took in itertools.chain(*measured.values(), on_the_demo(Path(folder))):
            cells[call][interface].append(f"{took * 1000:,.{int(took < 0.01)}f}")
    timed = {call.removeprefix("packhouse ").split()[0] for call, own in cells.items() if own["Command"]}
    assert main.commands.keys() <= timed | {"trace", "ingest"}, (
        "a command is not timed"
    )  # those are `replay` and `send`
    head = f"| Milliseconds: {' / '.join(measured)} | {' | '.join(interfaces)} |\n|---|--:|--:|--:|--:|\n"
    rows = (f"| `{call}` | {' | '.join(' / '.join(own[one]) for one in interfaces)} |\n" for call, own in cells.items())
    return head + "".join(rows)
