"""Stand-ins for Elasticsearch and Neo4j on loopback, and a proxy that makes one misbehave."""

import json
import os
import shutil
import sys
import threading
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import httpx
import pytest
from werkzeug import Request, Response
from werkzeug.serving import ThreadedWSGIServer

from tests.deployment.servers import Server, listens
from tests.support import free_port

NEO4J_PASSWORD = "only-for-tests-1"
KEY = "c2VjcmV0OmtleQ=="


@contextmanager
def elasticsearch(folder):
    """Gives its address."""
    pytest.importorskip("elasticsearch")
    if real := os.environ.get("PACKHOUSE_TEST_ELASTICSEARCH"):
        yield real
        return
    if not (program := shutil.which("noida-db", path=Path(sys.executable).parent)):
        pytest.skip("Set PACKHOUSE_TEST_ELASTICSEARCH, or install the stand-in: pip install noida-db")
    port = free_port()
    options = ["--only", "elasticsearch", "--host", "127.0.0.1", "--elasticsearch-port", str(port)]
    with Server(None, [program, "start", *options, "--data-dir", "data"], folder, lambda: listens(port)).running():
        yield f"http://127.0.0.1:{port}"


@contextmanager
def neo4j(folder):
    """Gives the keys that reach it."""
    pytest.importorskip("neo4j")
    if real := os.environ.get("PACKHOUSE_TEST_NEO4J"):
        address = httpx.URL(real)
        url = f"{address.scheme}://{address.netloc.decode()}"
        yield {"url": url, "user": address.username or "neo4j", "password": address.password, "database": "neo4j"}
        return
    if not (package := find_spec("arcadedb_embedded")):
        pytest.skip("Set PACKHOUSE_TEST_NEO4J, or install the stand-in: pip install arcadedb-embedded")
    home, port = Path(package.origin).parent, free_port()
    settings = {
        "server.rootPath": folder,
        "server.rootPassword": NEO4J_PASSWORD,
        "server.defaultDatabases": "graph[root]",
        "server.plugins": "Bolt:com.arcadedb.bolt.BoltProtocolPlugin",
        "server.httpIncomingHost": "127.0.0.1",
        "server.httpIncomingPort": free_port(),
        "bolt.host": "127.0.0.1",
        "bolt.port": port,
    }
    command = [home / "jre/bin/java", "-Xmx1g", "-XX:TieredStopAtLevel=1", "-cp", home / "jars/*"]
    command += [f"-Darcadedb.{name}={value}" for name, value in settings.items()]

    def answers():
        return "ArcadeDB Server started" in (folder / "server.log").read_text()

    with Server(None, [*command, "com.arcadedb.server.ArcadeDBServer"], folder, answers).running():
        yield {"url": f"bolt://127.0.0.1:{port}", "user": "root", "password": NEO4J_PASSWORD, "database": "graph"}


@contextmanager
def querying(keys, label):
    """Gives the function that runs Cypher, in which `:Packhouse` stands for `label`."""
    from neo4j import GraphDatabase

    def run(query, **values):
        query = query.replace(":Packhouse", f":{label}")
        return [row.values() for row in driver.execute_query(query, values, database_=keys["database"]).records]

    with GraphDatabase.driver(keys["url"], auth=(keys["user"], keys["password"]), telemetry_disabled=True) as driver:
        yield run


class Proxy(ThreadedWSGIServer):
    """Passes requests on to `target`. `fault(path, lines, forward)` may answer in its place, with (status, body)."""

    def __init__(self, target, tls=None):
        super().__init__("127.0.0.1", 0, Request.application(self._answer), ssl_context=tls)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.target = httpx.Client(base_url=target, trust_env=False, timeout=300)
        self.fault, self.requests, self.credentials = None, [], set()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.target.close()

    def sent(self, action):
        """The lines of all requests for `_bulk` or `_msearch`."""
        return [line for path, lines in self.requests if action in path for line in lines]

    def _answer(self, request):
        path, lines = request.environ["RAW_URI"], [json.loads(line) for line in request.data.splitlines()]
        self.requests.append((path, lines))
        self.credentials.add(request.headers.get("Authorization"))

        def forward(lines):
            headers = {name: request.headers[name] for name in ("Content-Type", "Accept") if name in request.headers}
            content = "".join(json.dumps(line) + "\n" for line in lines)
            reply = self.target.request(request.method, path, content=content, headers=headers)
            return reply.status_code, reply.json() if reply.content else None

        status, body = (self.fault and self.fault(path, lines, forward)) or forward(lines)
        return Response(json.dumps(body), status, {"X-Elastic-Product": "Elasticsearch"}, "application/json")


def refusing(places, status, times):
    """A fault: those passages of a bulk request fail, and the others are indexed."""
    left = iter(range(times))

    def fault(path, lines, forward):
        if "_bulk" not in path or next(left, None) is None:
            return None
        pairs = list(zip(lines[::2], lines[1::2], strict=True))
        if passing := [one for pair in pairs if pair[1]["place"] not in places for one in pair]:
            forward(passing)
        failure = {"status": status, "error": {"type": "some_exception", "reason": "customs"}}
        items = [{"index": failure if document["place"] in places else {"status": 201}} for _, document in pairs]
        return 200, {"errors": True, "items": items}

    return fault
