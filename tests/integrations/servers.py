"""Elasticsearch and Neo4j on loopback, and a proxy that makes one misbehave."""

import json
import os
import subprocess
import threading
from contextlib import contextmanager

import httpx
import pytest
from werkzeug import Request, Response
from werkzeug.serving import ThreadedWSGIServer

from tests.deployment.servers import Server, listens
from tests.support import REPOSITORY, free_port, program

NEO4J_PASSWORD = "only-for-tests-1"
NEO4J_VERSIONS = ["5.26.30", "2026.08.1"]
KEY = "c2VjcmV0OmtleQ=="
SERVERS = REPOSITORY / ".servers_cache"
QUICK_START = "-Xmx768m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


def java(server, options):
    """Return the start of a command that runs a fetched server."""
    if not (SERVERS / server).is_dir():
        pytest.skip("tests/integrations/jvm/fetch.sh fetches this server")
    return [SERVERS / "jdk/bin/java", *options.split(), "-cp", SERVERS / server / "*"]


def self_sign(folder):
    """Write a certificate for loopback as `ca.pem`, and its `key`."""
    command = (
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=t -addext subjectAltName=IP:127.0.0.1 -keyout key -out ca.pem"
    )
    subprocess.run([program("openssl"), *command.split()], cwd=folder, check=True, capture_output=True)


@contextmanager
def elasticsearch(folder, java_options=QUICK_START):
    """Start one node, which has no security module."""
    pytest.importorskip("elasticsearch")
    if real := os.environ.get("PACKHOUSE_TEST_ELASTICSEARCH"):
        yield Server(real)
        return
    command, port = java("elasticsearch-9.3.0", java_options), free_port()
    settings = {
        "network.host": "127.0.0.1",
        "http.port": port,
        "http.type": "jdk",
        "transport.type": "none",
        "discovery.type": "single-node",
        "cluster.routing.allocation.disk.threshold_enabled": False,
    }
    (folder / "config").mkdir()
    (folder / "config/elasticsearch.yml").write_text(json.dumps(settings))
    command += ["-Dsun.net.httpserver.nodelay=true", "--enable-native-access=ALL-UNNAMED"]
    command += ["-Dsun.net.httpserver.idleInterval=3600"]  # or it may close a connection that is about to be reused
    command += ["--add-modules=jdk.incubator.vector", "SingleNode", folder, SERVERS / "elasticsearch-modules"]
    url = f"http://127.0.0.1:{port}"

    def has_recovered_its_indices():
        health = f"{url}/_cluster/health?wait_for_status=yellow"
        return listens(port) and httpx.get(health, trust_env=False, timeout=300).is_success

    with Server(url, command, folder, has_recovered_its_indices).running() as server:
        yield server


@contextmanager
def neo4j(folder, version, java_options=QUICK_START, page_cache="256m"):
    """Start that version with a password, and yields the settings that reach it."""
    pytest.importorskip("neo4j")
    if real := os.environ.get("PACKHOUSE_TEST_NEO4J"):
        address = httpx.URL(real)
        url = f"{address.scheme}://{address.netloc.decode()}"
        yield {"url": url, "user": address.username or "neo4j", "password": address.password, "database": "neo4j"}
        return
    command, port = java(f"neo4j-{version}", java_options), free_port()
    settings = {
        "server.default_listen_address": "127.0.0.1",
        "server.bolt.listen_address": f"127.0.0.1:{port}",
        "server.bolt.advertised_address": f"127.0.0.1:{port}",
        "server.http.enabled": "false",
        "server.memory.pagecache.size": page_cache,
        "db.tx_log.preallocate": "false",
        "dbms.security.auth_enabled": "true",
        "server.bolt.tls_level": "OPTIONAL",
        "dbms.ssl.policy.bolt.enabled": "true",
        "dbms.ssl.policy.bolt.base_directory": folder / "tls",
        "dbms.ssl.policy.bolt.private_key": "key",
        "dbms.ssl.policy.bolt.public_certificate": "ca.pem",
        "dbms.ssl.policy.bolt.client_auth": "NONE",
        "dbms.usage_report.enabled": "false",
    }
    main = "CommunityEntryPoint"
    if not version.startswith("5."):
        main = "Neo4jCommunity"
        settings |= {"dbms.fleet_manager.enabled": "false", "server.fleet_discovery.enabled": "false"}
        settings |= {"db.query.default_language": "CYPHER_25"}
    (folder / "tls").mkdir()
    self_sign(folder / "tls")
    (folder / "neo4j.conf").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    command += [f"org.neo4j.server.{main}", f"--home-dir={folder}", f"--config-dir={folder}"]
    keys = {"url": f"bolt://127.0.0.1:{port}", "user": "neo4j", "password": NEO4J_PASSWORD, "database": "neo4j"}
    with Server(None, command, folder, lambda: listens(port)).running():
        with querying(keys | {"password": "neo4j", "database": "system"}) as run:
            run("ALTER CURRENT USER SET PASSWORD FROM 'neo4j' TO $password", password=NEO4J_PASSWORD)
        yield keys


@contextmanager
def querying(keys, label="Packhouse"):
    """Yield the function that runs Cypher, in which `:Packhouse` stands for `label`."""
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
