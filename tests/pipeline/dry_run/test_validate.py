import pytest

from packhouse.config import Workspace
from tests.support import Site, write

CONFIG = """
access: {default: everyone}
journal: {url: "${T_JOURNAL}"}
store: {url: "${T_STORE}", options: {secret: "${T_SECRET}"}}
elasticsearch: {url: "https://${T_SEARCH_HOST}:${T_SEARCH_PORT}", api_key: "${T_SEARCH_KEY}"}
neo4j: {url: "${T_GRAPH}", password: "${T_SECRET}"}
alerts: {webhook: "${T_ALERT}"}
timezone: ${T_ZONE:-Asia/Shanghai}
sources:
  orders: {url: "${T_DB}", table: orders}
  large: {sql: select * from orders where total > 5}
  people: {path: "${T_FOLDER}/people.csv"}
entities:
  Order: {source: large, key: id}
decisions:
  refund: {entity: Order, rules: [{when: entity.total < 9, outcome: allowed}], otherwise: blocked, unknown: escalate}
"""


def unopened(root, config, files=None):
    write(root, {"packhouse.yml": config, **(files or {})})
    return Site(root)


def test_it_needs_no_variable_and_no_data_and_writes_nothing(tmp_path):
    result = unopened(tmp_path, CONFIG).json("validate")
    assert result["counts"] == {"sources": 3, "entity types": 1, "decisions": 1}
    assert {"T_JOURNAL", "T_SEARCH_PORT", "T_DB", "T_FOLDER"} <= set(result["unset_variables"])
    assert "T_ZONE" not in result["unset_variables"]
    assert [path.name for path in tmp_path.iterdir()] == ["packhouse.yml"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("source: large", "source: larg", "Did you mean 'large'?"),
        ("from orders", "from ordres", "ordres"),
        ("select * from", "select * form", "large"),
        ("entity.total < 9", "entity.total < ", "refund"),
        ("${T_FOLDER}", "${T_FOLDER:data}", "as in ${T_FOLDER:-DEFAULT}"),
        ("table: orders", "tabel: orders", "tabel"),
        ("${T_ZONE:-Asia/Shanghai}", "${T_ZONE}", "write ${T_ZONE:-DEFAULT}"),
    ],
)
def test_a_mistake_is_found_while_the_variables_are_not_set(tmp_path, old, new, said):
    result = unopened(tmp_path, CONFIG.replace(old, new)).cli("validate")
    assert (result.exit_code, said in result.output) == (2, True), result.output


def test_a_broken_suite_is_found(tmp_path):
    suite = {"expectations/mine.yml": "{source: order, expectations: []}"}
    assert "Did you mean 'orders'?" in unopened(tmp_path, CONFIG, suite).cli("validate").output


@pytest.mark.parametrize(("given", "expected"), [(None, "a:-b"), ("", "a:-b"), ("x: ${Y}", "x: ${Y}")])
def test_a_default_replaces_a_variable_that_is_unset_or_empty(tmp_path, monkeypatch, given, expected):
    if given is not None:
        monkeypatch.setenv("T_NAME", given)
    Site(tmp_path, 'access: {default: everyone}\nname: "${T_NAME:-a:-b}${T_OTHER:-}"')
    assert Workspace.open(tmp_path).config.name == expected


def test_a_policys_value_has_the_type_of_its_default(tmp_path, monkeypatch):
    site = Site(tmp_path, 'access: {default: everyone}\npolicies: [{name: cap, value: "${T_CAP:-9}"}]')
    assert site.workspace().config.policies[0].value == 9
    monkeypatch.setenv("T_CAP", "12.5")
    assert site.workspace().config.policies[0].value == 12.5
    monkeypatch.setenv("T_CAP", "twelve")
    assert "must hold a number" in site.cli("validate").output
