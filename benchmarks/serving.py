"""Loading a reader, or a baseline on the same server, with wrk."""

import json
import multiprocessing
import random
import resource
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import httpx
import psutil
import pyarrow as pa
from flask import Flask

from benchmarks import generate
from packhouse.core import times
from packhouse.core.state_paths import StatePaths
from packhouse.serving.bearer_tokens import sign_development_token
from packhouse_online import server

HTTP = httpx.Client(timeout=300, trust_env=False)
"""One for all calls: making a client takes 20 ms of a core that the server needs."""
SCRIPT = """
local requests, next_one = {}, 0
function init(args)
  for line in io.lines(args[1]) do
    local path, token = line:match("(%S+) (%S+)")
    requests[#requests + 1] = wrk.format("GET", path, {Authorization = "Bearer " .. token})
  end
end
function request()
  next_one = next_one % #requests + 1
  return requests[next_one]
end
function done(summary, latency)
  local e = summary.errors
  print(string.format("[%f, %f, %f, %f, %d]", summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000, summary.bytes / summary.requests,
    e.connect + e.read + e.write + e.status + e.timeout))
end
"""


class Load(NamedTuple):
    rate: float
    median_ms: float
    p99_ms: float
    size: float
    errors: int


def requests(data: dict[str, pa.Table], count: int) -> list[tuple[str, dict[str, str]]]:
    """(entity, claims). Anchors are uniformly random, and each caller may see its anchor, since a 404 is cheap."""
    dice = random.Random(3)
    buyers, regions = (data["orders"][name].to_pylist() for name in ("customer", "region"))
    about, sizes = (
        data["tickets"]["order_id"].to_pylist(),
        generate.sizes(sum(map(len, data.values())) - len(data["lines"])),
    )
    customers = [dice.randrange(len(buyers)) for _ in range(400)]
    chosen = []
    for name in dice.choices(list(sizes), list(sizes.values()), k=count):
        key, kind = dice.randrange(len(data[f"{name.lower()}s"])), dice.random()
        claims = {"sub": f"staff{dice.randrange(300)}", "roles": "support"}
        if name in ("Order", "Ticket") and kind < 0.3:
            claims = {"sub": f"manager{dice.randrange(30)}", "region": regions[about[key] if name == "Ticket" else key]}
        elif name in ("Order", "Product") and kind < 0.6:
            order = dice.choice(customers)
            key, claims = order if name == "Order" else key, {"sub": f"c{order}", "customer": str(buyers[order])}
        chosen.append((f"{name}:{key}", claims))
    return chosen


def write_requests(root: Path, chosen: list[tuple[str, dict[str, str]]]) -> None:
    tokens = {
        text: sign_development_token(StatePaths.of(root), json.loads(text), 86_400)
        for text in {json.dumps(c) for _, c in chosen}
    }
    lines = (
        f"/v1/packs/{quote(entity.replace(':', '/', 1))} {tokens[json.dumps(claims)]}\n" for entity, claims in chosen
    )
    (root / "requests.txt").write_text("".join(lines))
    (root / "requests.lua").write_text(SCRIPT)


def bare_app(size: int) -> Flask:
    app, body = Flask(__name__), b"x" * size

    @app.get("/v1/packs/<type_name>/<key>")
    def pack(type_name: str, key: str):
        return app.response_class(body, content_type="application/json")

    return app


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def served(make_app: Callable[[], Flask]) -> Iterator[tuple[str, int]]:
    """One worker, so that wrk has a core of its own. Gives the address and the server's process id."""
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    port = free_port()
    process = multiprocessing.get_context("spawn").Process(target=server.run, args=(make_app, "127.0.0.1", port, 1))
    process.start()
    try:
        while process.is_alive():
            with suppress(httpx.TransportError):
                HTTP.get(f"http://127.0.0.1:{port}/readyz")
                break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}", process.pid
    finally:
        process.terminate()
        process.join()


def load(address: str, root: Path, seconds: int, connections: int = 8) -> Load:
    for duration in (3, seconds):  # the first run warms up
        measured = load_during(partial(time.sleep, duration), address, root / "requests.txt", connections)
    return measured


def load_during(work: Callable[[], object], address: str, requests: Path, connections: int = 8) -> Load:
    """Any failed request ends the benchmark."""
    command = ["wrk", "-t1", f"-c{connections}", "-d1h", "--timeout", "30s", "-s", requests.with_name("requests.lua")]
    with subprocess.Popen([*command, address, "--", requests], stdout=subprocess.PIPE, text=True) as wrk:
        try:
            work()
        finally:
            wrk.send_signal(signal.SIGINT)
        measured = Load(*json.loads(wrk.communicate()[0].splitlines()[-1]))
    if measured.errors:
        raise SystemExit(f"{measured.errors} requests failed")
    return measured


def worker_memory(server: int) -> tuple[float, float]:
    """In megabytes: its own, and all that it has mapped in."""
    memory = max((child.memory_info() for child in psutil.Process(server).children()), key=lambda info: info.rss)
    return (memory.rss - memory.shared) / 2**20, memory.rss / 2**20


def events(orders: int, count: int, name: str) -> list[dict]:
    dice, at = random.Random(name), times.rfc3339(times.now())
    return [
        {"id": f"{name}-{n}", "entity": f"Order:{dice.randrange(orders)}", "at": at, "set": {"status": f"{name} {n}"}}
        for n in range(count)
    ]


def post(address: str, root: Path, sent: list[dict]) -> None:
    headers = {
        "Authorization": f"Bearer {sign_development_token(StatePaths.of(root), {'scope': 'events:write'}, 3600)}"
    }
    HTTP.post(f"{address}/v1/events", json={"events": sent}, headers=headers).raise_for_status()


@contextmanager
def live_updates(address: str, root: Path, orders: int) -> Iterator[None]:
    """One order in a hundred has a live change, and ten more arrive twice a second."""
    post(address, root, events(orders, orders // 100, "before"))
    stop = threading.Event()

    def trickle() -> None:
        while not stop.wait(0.5):
            post(address, root, events(orders, 10, f"at{times.now()}"))

    thread = threading.Thread(target=trickle)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
