import pytest

from packhouse.errors import ConfigError
from packhouse.pipeline.check import suites, warehouse_frames
from packhouse.pipeline.check.redaction import Redactor
from packhouse.pipeline.check.validation import validate
from packhouse.pipeline.land import land
from packhouse.release.manifest import read_manifest
from tests.support import holds

PHONES = """
    source: customers
    expectations:
      - type: expect_column_values_to_match_regex
        kwargs: {column: phone, regex: "^999"}
        message: "{name} has the phone {phone}."
      - {type: expect_column_max_to_be_between, kwargs: {column: phone, max_value: "1"}, severity: warning}
      - {type: expect_column_distinct_values_to_be_in_set, kwargs: {column: phone, value_set: [a]}, severity: warning}
"""


def run(site, suite):
    site.write({"expectations/own.yml": suite})
    workspace = site.workspace()
    own, landed = [one for one in suites.load(workspace) if one.source], land(workspace)
    plan = read_manifest(workspace.state, "r000001").plan
    return validate(own, lambda one: warehouse_frames.source_frame(workspace, landed, one), Redactor(plan))


def test_a_new_suite_stops_the_next_build_and_shows_no_restricted_value(store, caplog):
    store.write({"expectations/phones.yml": PHONES})
    result = store.cli("build")
    assert result.exit_code == 1 and "Ann Archer has the phone ***." in result.stderr
    assert "Traceback" not in result.output + caplog.text
    assert (store.root / ".packhouse/reports/data-docs/data.html").exists()
    assert "555-01" not in result.output and not holds(store.root / ".packhouse/reports", "555-01")


def test_failing_rows_are_named_by_their_keys_and_mostly_is_honoured(store):
    suite = "source: orders\nexpectations: [{type: expect_column_values_to_be_between, kwargs: {column: total, %s}}]"
    (result,) = run(store, suite % "max_value: 35")
    assert result.keys == ["4", "5"] and result.stops and "2 of 5 rows fail it" in result.problems[0]
    assert not run(store, suite % "max_value: 35, mostly: 0.5")[0].problems


@pytest.mark.parametrize(
    ("suite", "said"),
    [
        ("source: order\nexpectations: []", "Did you mean 'orders'?"),
        ("table: field_helth\nexpectations: []", "Did you mean 'field_health'?"),
        ("source: orders\nexpectations: [{type: expect_column_values_to_be_uniq}]", "to_be_unique'?"),
        ("source: orders\nexpectations: [{type: expect_column_values_to_be_null, kwargs: {column: totl}}]", "'total'?"),
        ("source: orders\nexpectations: [{type: expect_column_values_to_be_unique}]", "kwargs of"),
        ("source: orders\nexpectation: []", "is no suite"),
        ("source: [", "is no suite"),
    ],
)
def test_a_wrong_suite_is_named(store, suite, said):
    with pytest.raises(ConfigError, match=r"expectations/own\.yml") as raised:
        run(store, suite)
    assert said in str(raised.value)
