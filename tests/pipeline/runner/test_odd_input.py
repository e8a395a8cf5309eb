"""What a whole build must not interpret, and what it must not repeat."""

import csv
import io
import json
import logging
from html.parser import HTMLParser
from pathlib import Path

import pytest
import yaml

from tests.mocking import mock_server
from tests.serving.callers import agent
from tests.store import CONFIG, FILES
from tests.support import Site, holds, write

ODD = [
    "'); drop table nodes; --",
    'say "hi" \\',
    "{{ 1 // 0 }}",
    "{% endif %}{# x",
    "<script>alert(1)</script>",
    "a: [b, *c] # d",
    "$1 ? %s :name",
    "x\nSet-Cookie: y",
]
PASSWORD = "open-sesame"


def test_odd_names_and_values_stay_text_from_the_source_to_every_answer(tmp_path):
    columns, table = [" ".join(text.split()) for text in ODD], io.StringIO()
    rows = [[key, ODD[0], key, "2024-01-01", *ODD] for key in ODD]
    csv.writer(table).writerows([["id", "parent", "step", "at", *columns], *rows])
    config = {
        "name": columns[4],
        "embedding": "none",
        "access": {"default": {"any": ["team:{id}", "roles:support"]}},
        "sources": {"things": {"path": "it's {{ odd }}.csv"}},
        "entities": {"Thing": {"source": "things", "key": "id", "fields": columns}},
        "relations": [{"type": "UNDER", "source": "things", "from": {"Thing": "id"}, "to": {"Thing": "parent"}}],
        "events": {"steps": {"source": "things", "entity": {"Thing": "id"}, "activity": "step", "time": "at"}},
        "impact": {"relations": ["UNDER"]},
    }
    files = {"it's {{ odd }}.csv": table.getvalue().encode()}
    site = Site(tmp_path / "o'dd {{ 1 // 0 }} [x] a=b 数据", json.dumps(config), files)
    report, facts = site.build("2024-02-01").report, dict(zip(columns, ODD, strict=True))
    for key in ODD:
        found = site.fragments(f"Thing:{key}", team=key)
        assert found[f"Thing:{key}"]["data"] == facts
        assert {name for name in found if name.startswith("Thing:")} == {f"Thing:{key}"}
        assert "Set-Cookie" not in site.get(f"Thing:{key}", {"format": "text"}, team=key).headers
    assert {one.id for one in agent(site).impact(f"Thing:{ODD[0]}")} == {f"Thing:{key}" for key in ODD[1:]}
    as_yaml = yaml.safe_load(site.cli("impact", f"Thing:{ODD[0]}", "--pack", "--claim", "roles=support").stdout)
    assert as_yaml["impact_of"][0]["facts"]["a: [b, *c] # d"] == "a: [b, *c] # d"
    assert {one["id"] for one in as_yaml["affected"]} >= {f"Thing:{key}" for key in ODD[1:4]}
    page, tags = HTMLParser(), []
    page.handle_starttag = lambda tag, _: tags.append(tag)
    page.feed(html := Path(report).read_text())
    assert "&lt;script&gt;" in html and "script" not in tags


def metrics(request, _):
    """It stands in for Prometheus, and refuses every other call."""
    data = {"resultType": "vector", "result": [{"metric": {"job": "web"}, "value": [0, "1"]}]}
    return (200, json.dumps({"status": "success", "data": data})) if request.path == "/api/v1/query" else (500, "")


@pytest.fixture
def address():
    with mock_server(metrics) as host:
        yield f"ann:{PASSWORD}@{host}"


@pytest.mark.parametrize(
    ("source", "more", "status"),
    [
        ("prometheus: {url: 'http://AT', queries: {up: up}}", "alerts: {webhook: 'http://AT/hook'}", 0),
        ("prometheus: {url: 'http://AT/down', queries: {up: up}}", "", 1),
        ("prometheus: {url: 'http://AT', queries: {up: up}", "", 2),
        ("prometheus: 'http://AT'", "", 2),
        ("url: 'nosuch://AT/shop', table: t", "", 2),
        ("url: 'postgresql://AT/shop'", "", 2),
        ("path: 'postgresql://AT/shop'", "", 2),
        ("neo4j: {url: 'bolt://AT', query: RETURN 1}", "", 2),
        ("path: items.csv", "auth: {jwks_url: 'http://AT/keys', issuer: i, audience: a}", 2),
        ("path: items.csv", "summaries: {url: 'http://AT/v1', model: m}", 2),
        ("path: items.csv", "entitlements: {taxi: {opa: {url: 'http://AT/v1/data/taxi'}}}", 2),
        ("path: items.csv", "store: {url: 's3://AT/bucket'}", 2),
        ("path: items.csv", "elasticsearch: {url: 'http://AT'}", 2),
        ("path: items.csv", f"elasticsearch: {{url: 'http://127.0.0.1:1', password: {PASSWORD}}}", 2),
        ("path: items.csv", f"elasticsearch: {{url: 'http://127.0.0.1:1', api_key: 'id: {PASSWORD}'}}", 2),
        ("path: items.csv", "neo4j: {url: 'bolt://AT'}", 2),
    ],
)
def test_a_password_in_an_address_reaches_no_message_log_or_file(tmp_path, address, caplog, source, more, status):
    caplog.set_level(logging.DEBUG)
    config = CONFIG.replace("sources:\n", f"sources:\n  far: {{{source}}}\n") + more
    write(tmp_path, FILES | {"packhouse.yml": config.replace("//AT", f"//{address}")})
    result = Site(tmp_path).cli("build")
    assert result.exit_code == status, result.output
    assert PASSWORD not in result.output + caplog.text
    assert not holds(tmp_path / ".packhouse", PASSWORD)
