"""Metrics from a real Prometheus server."""

import subprocess
import time

import pyarrow.parquet as pq
import pytest

from packhouse.errors import ConfigError, PackhouseError
from packhouse.pipeline.land import land
from tests.support import free_port, make_workspace, program, started

QUERIES = """{requests_per_second: 'sum by (service) (load)', error_rate: 'sum by (service) (errors / load)'}"""


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """Its samples are loaded beforehand, so that no test waits for a scrape, and they count for a day."""
    folder, now, port = tmp_path_factory.mktemp("prometheus"), int(time.time()), free_port()
    samples = [("load", "order-api", 640), ("load", "checkout", 0), ("load", "007", 2.5)]
    samples += [("errors", "order-api", 16), ("errors", "checkout", 0)]
    text = "".join(f'{name}{{env="prod",service="{service}"}} {value} {now - 1}\n' for name, service, value in samples)
    (folder / "samples").write_text(text + "# EOF\n")
    (folder / "prometheus.yml").write_text("{}")
    load = [program("promtool"), "tsdb", "create-blocks-from", "openmetrics", folder / "samples", folder / "data"]
    subprocess.run(load, check=True, capture_output=True)
    options = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data"]
    options += [f"--web.listen-address=127.0.0.1:{port}", "--query.lookback-delta=1d"]
    with started([program("prometheus"), *options], port, "/-/ready"):
        yield f"http://127.0.0.1:{port}"


def landed(root, url, queries):
    config = f"""
        access: {{default: everyone}}
        sources: {{metrics: {{prometheus: {{url: "{url}", queries: {queries}}}}}}}
        entities: {{Load: {{source: metrics, key: service}}}}
    """
    return pq.read_table(land(make_workspace(root, config))["metrics"].file).drop_columns("sampled_at").to_pylist()


def test_series_with_the_same_labels_share_a_row(tmp_path, url):
    assert landed(tmp_path, url, QUERIES) == [
        {"service": "007", "requests_per_second": 2.5, "error_rate": None},
        {"service": "checkout", "requests_per_second": 0, "error_rate": None},  # 0 / 0 is NaN
        {"service": "order-api", "requests_per_second": 640, "error_rate": 0.025},
    ]
    assert landed(tmp_path / "empty", url, "{n: absent_metric}") == []


@pytest.mark.parametrize(
    ("query", "said"),
    [("sum(", "parse error"), ("load[5m]", "gives a matrix"), ('{__name__=~"load|errors"}', "the same labels")],
)
def test_a_wrong_query_is_named(tmp_path, url, query, said):
    with pytest.raises(ConfigError, match=rf"sources\.metrics\.prometheus\.queries\.n: .*{said}"):
        landed(tmp_path, url, f"{{n: '{query}'}}")


def test_a_server_that_is_down_stops_the_build_and_its_password_is_not_shown(tmp_path):
    with pytest.raises(PackhouseError, match="Prometheus gave no answer") as raised:
        landed(tmp_path, f"http://me:hunter2@127.0.0.1:{free_port()}", QUERIES)
    assert "hunter2" not in str(raised.value)


def test_the_metrics_reach_the_impact_pack(shop, url):
    queries = QUERIES.replace("(service)", "(env, service)")
    shop.edit("packhouse.yml", "path: data/service_metrics.csv", f'prometheus: {{url: "{url}", queries: {queries}}}')
    shop.build(allow_loss=["service_metrics"])
    text = shop.cli("impact", "Service:AuthService-v1", "--claim", "roles=engineer", "--pack").stdout
    assert '"Load:prod|order-api", LOAD_OF: [2], facts: {requests_per_second: 640, error_rate: 0.025' in text
