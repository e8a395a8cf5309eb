import json
import logging
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from packhouse.airflow.tasks import run_task
from packhouse.core.stages import STAGES
from packhouse.errors import PackhouseError
from packhouse.integrations.lineage_events import LineageRun
from tests.support import Site

CONFIG = """
name: shop
embedding: none
access: {default: everyone}
openlineage: {url: "http://127.0.0.1:PORT/api/v1/lineage", token: s3cret}
sources:
  orders: {path: orders.csv}
entities:
  Order: {source: orders, key: id}
"""


@pytest.fixture
def server():
    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            served.received.append((self.path, self.headers["Authorization"], json.loads(body)))
            self.send_response(served.status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as served:
        served.received, served.status = [], 201
        served.config = CONFIG.replace("PORT", str(served.server_port))
        threading.Thread(target=served.serve_forever, daemon=True).start()
        yield served
        served.shutdown()


def test_the_tasks_of_a_run_send_one_start_and_one_end_and_log_the_release(tmp_path, server, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("packhouse"), "propagate", True)
    site = Site(tmp_path, server.config, {"orders.csv": "id,total\no1,5\n"})
    with caplog.at_level(logging.INFO, "packhouse"):
        assert {run_task(tmp_path, stage, scheduled=False).status for stage in STAGES} == {"done"}
    assert "Published r000001: entities 1," in caplog.text
    assert "Changes: entity added 1." in caplog.text

    assert {request[:2] for request in server.received} == {("/api/v1/lineage", "Bearer s3cret")}
    start, end = (request[2] for request in server.received)
    assert (start["eventType"], end["eventType"], end["job"]["name"]) == ("START", "COMPLETE", "shop.build")
    assert start["run"]["runId"] == end["run"]["runId"]
    assert [(one["namespace"], one["name"]) for one in end["inputs"]] == [("file", str(tmp_path / "orders.csv"))]
    (output,) = end["outputs"]
    assert (output["name"], output["facets"]["version"]["datasetVersion"]) == ("shop.Order", "r000001")
    assert ("total", "integer") in [(one["name"], one["type"]) for one in output["facets"]["schema"]["fields"]]

    server.status = 401
    assert any("OpenLineage events were not sent (HTTP 401)" in warning for warning in site.build().warnings)

    server.status = 201
    site.write({"orders.csv": "id,total\nprivate-key,5\nprivate-key,6\n"})
    with pytest.raises(PackhouseError):
        site.build()
    assert server.received[-1][2]["eventType"] == "FAIL"
    assert "private-key" not in json.dumps(server.received[-1])


@pytest.mark.parametrize(
    ("url", "table", "expected"),
    [
        ("postgresql+psycopg://me:pw@db/shop", "orders", ("postgres://db:5432", "shop.public.orders")),
        ("postgresql://me:pw@db:6432/shop?sslmode=require", "crm.people", ("postgres://db:6432", "shop.crm.people")),
        ("mysql+pymysql://me:pw@db/shop", "orders", ("mysql://db:3306", "shop.orders")),
    ],
)
def test_a_table_has_the_name_that_other_producers_give_it(tmp_path, server, url, table, expected):
    site = Site(tmp_path, server.config.replace("{path: orders.csv}", f'{{url: "{url}", table: {table}}}'))
    assert LineageRun(site.workspace()).send(None) == []
    assert [(one["namespace"], one["name"]) for one in server.received[-1][2]["inputs"]] == [expected]
    assert "pw" not in json.dumps(server.received[-1][2]["inputs"])


@pytest.mark.parametrize(
    "source, expected",
    [
        ('{iceberg: "s3://lake/orders/metadata/v2.metadata.json"}', ("s3://lake", "orders")),
        ("{iceberg: shop.orders, catalog: {name: prod, token: pw}}", ("iceberg://prod", "shop.orders")),
    ],
)
def test_an_iceberg_table_is_named_by_its_folder_or_its_catalog(tmp_path, server, source, expected):
    site = Site(tmp_path, server.config.replace("{path: orders.csv}", source))
    assert LineageRun(site.workspace()).send(None) == []
    assert [(one["namespace"], one["name"]) for one in server.received[-1][2]["inputs"]] == [expected]
