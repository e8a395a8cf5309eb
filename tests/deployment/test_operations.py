import asyncio
import json
import logging

import pytest
from prometheus_client.parser import text_string_to_metric_families

from packhouse.reader import Reader
from packhouse_online import create_app, monitoring
from tests.support import serving, until

PACK = "/v1/packs/<type_name>/<rest:key>"


def samples(text):
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def counts(text, name="count", **labels):
    return {
        (one.labels["route"], one.labels["status"]): one.value
        for one in samples(text)
        if one.name == f"packhouse_request_duration_seconds_{name}" and labels.items() <= one.labels.items()
    }


def logged(output):
    """A worker may be in the middle of the last line."""
    return [json.loads(line) for line in output.read_text().split("\n")[:-1]]


@pytest.fixture(scope="module")
def served(built_store, tmp_path_factory):
    output = tmp_path_factory.mktemp("served") / "output"
    with output.open("a") as file, serving(built_store, "--log-requests", workers=2, stdout=file) as client:
        yield client, output


def test_metrics_and_logs_hold_routes_and_nothing_of_the_callers(served, built_store):
    (client, output), headers = served, built_store.headers(roles="support", sub="zebra", scope="metrics:read")
    for path in ("/v1/packs/Order/zebra", "/v1/search?q=zebra", "/zebra"):
        client.get(path, headers=headers)
    client.request("ZEBRA", "/v1/search")
    assert client.get("/metrics").status_code == 401
    wanted = {(PACK, "404"): 1, ("/v1/search", "200"): 1, ("other", "404"): 1, ("other", "405"): 1}
    until(lambda: wanted.items() <= counts(client.get("/metrics", headers=headers).text).items())
    until(lambda: wanted.keys() <= {(one["route"], str(one["status"])) for one in logged(output)})
    text, log = client.get("/metrics", headers=headers).text, output.read_text()
    assert counts(text, "bucket", le="+Inf") == counts(text)
    assert {("packhouse_ready", 1), ("packhouse_release_number", 1)} <= {(one.name, one.value) for one in samples(text)}
    assert ("GET", PACK, 404) in [(one["method"], one["route"], one["status"]) for one in logged(output)]
    assert "zebra" not in (text + log).lower()
    assert headers["Authorization"][-20:] not in text + log


def test_two_thousand_open_connections_are_answered_and_counted_across_workers(served, built_store):
    (client, output), headers = served, built_store.headers(roles="support", scope="metrics:read")
    asked = f"GET /v1/packs/Order/1 HTTP/1.1\r\nHost: x\r\nAuthorization: {headers['Authorization']}\r\n\r\n".encode()

    async def ask(reader, writer):
        writer.write(asked)
        return await reader.readline()

    async def crowd():
        connections = [await asyncio.open_connection("127.0.0.1", client.base_url.port) for _ in range(2000)]
        answers = await asyncio.gather(*(ask(*connection) for connection in connections))
        for _, writer in connections:
            writer.close()
        return answers

    assert asyncio.run(crowd()) == [b"HTTP/1.1 200 OK\r\n"] * 2000
    until(lambda: sum((one["route"], one["status"]) == (PACK, 200) for one in logged(output)) == 2000)
    assert all(one["microseconds"] > 0 for one in logged(output))

    def counted():
        """Each new connection may reach either worker."""
        text = client.get("/metrics", headers=headers | {"Connection": "close"}).text
        return counts(text).get((PACK, "200"))

    until(lambda: counted() == 2000)
    assert [counted() for _ in range(10)] == [2000] * 10


def test_a_failure_is_logged_without_the_path_or_the_exceptions_words(built_store, monkeypatch):
    lines, handler = [], logging.Handler()
    handler.emit = lambda record: lines.append(monitoring.JsonFormatter().format(record))
    monkeypatch.setattr(monitoring.log, "handlers", [handler])
    client = create_app(built_store.root).test_client()
    monkeypatch.setattr(Reader, "release", lambda _: {}["zeb" + "ra"])
    assert client.get("/v1/packs/Order/zebra", headers=built_store.headers()).status_code == 500
    (line,) = lines
    assert (json.loads(line)["message"], json.loads(line)["error"]) == (f"{PACK} failed.", "KeyError")
    assert "zebra" not in line
