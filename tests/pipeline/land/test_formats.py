import json
import sqlite3
from contextlib import closing
from datetime import date, datetime

import duckdb
import pytest

from packhouse.errors import ConfigError, DataError, PackhouseError
from packhouse.pipeline.land import land
from tests.pipeline.land.landing import KEYED, TIMED, TIMESTAMPTZ, column, land_file, rows, save_workbook, workspace

SHANGHAI = {**TIMED, "timezone": "Asia/Shanghai"}


def parquet(path, query):
    path.parent.mkdir(parents=True, exist_ok=True)
    duckdb.sql(query).write_parquet(str(path))


def test_json_lines_keep_every_digit_and_their_nesting(tmp_path):
    content = (
        '{"id": 7.0, "at": "2024-01-31 18:00", "sum": 12345678901234567.89, "zip": "12345", "tags": [{"a": "x"}]}\n\n'
        '{"ID": 9999999999999999999, "sum": 1, "ok": true, "seen": "2024-01-31"}\n'
    )
    landed = land_file(tmp_path, content, SHANGHAI, "s.jsonl")
    assert rows(landed) == [
        ("7", "2024-01-31 10:00:00+00", "12345678901234567.89", "12345", "[{'a': x}]", None, None),
        ("9999999999999999999", None, "1.00", None, None, "true", "2024-01-31"),
    ]
    assert [landed.columns[name] for name in ("zip", "ok", "seen")] == ["VARCHAR", "BOOLEAN", "DATE"]


def test_nested_json_of_mixed_shapes_loses_nothing(tmp_path):
    landed = land_file(tmp_path, '{"v": {"a": 1, "A": 2}, "w": [null]}\n{"v": {"a": 3}, "w": []}\n', path="s.jsonl")
    assert column(landed, "v") == ['{"a":1,"A":2}', '{"a":3}']
    assert landed.columns["w"] == "VARCHAR[]"


def test_parquet_keeps_its_types_and_gains_a_zone(tmp_path):
    parquet(
        tmp_path / "s.parquet",
        "select 7.0::double as ID, '2024-01-31 18:00'::timestamp_ns as \"at\", 1.10 as price, '12' as code, "
        "{'t': '2024-01-31 18:00'::timestamp} as inside",
    )
    landed = land_file(tmp_path, None, SHANGHAI, "s.parquet")
    assert rows(landed) == [("7", "2024-01-31 10:00:00+00", "1.10", "12", "{'t': '2024-01-31 10:00:00+00'}")]
    assert landed.columns["code"] == "VARCHAR"


def test_parquet_files_of_differing_types_and_their_partitions_join_exactly(tmp_path):
    parquet(tmp_path / "in/shop=007/a.parquet", "select 9007199254740993 as id, 1.5 as n")
    parquet(tmp_path / "in/shop=008/a.parquet", "select 2.125 as n, 'x' as id")
    landed = land_file(tmp_path, None, KEYED, "in/**/*.parquet")
    assert rows(landed) == [("9007199254740993", "1.500", "007"), ("x", "2.125", "008")]


def test_a_key_that_a_float_has_rounded_is_refused(tmp_path):
    parquet(tmp_path / "s.parquet", "select 1234567890123456789::double as id")
    with pytest.raises(DataError, match=r"row 1, column 'id'.*floating-point"):
        land_file(tmp_path, None, KEYED, "s.parquet")


@pytest.mark.parametrize("path, table", [("s.parquet", None), ("s.xlsx", None), ("s.sqlite", "t"), ("s.duckdb", "t")])
def test_a_damaged_file_is_named(tmp_path, path, table):
    with pytest.raises(PackhouseError, match=f"Source 's', {path}: "):
        land_file(tmp_path, b"PAR1 and then nothing of use" * 50, path=path, table=table)


def test_a_workbook_lands_like_its_csv(tmp_path):
    when = datetime(2024, 1, 31, 18, 0)  # noqa: DTZ001
    table = [[], ["Prices"], ["ID", "At", "price", "day", "ok"], [7.0, when, 0.1 + 0.2, date(2024, 1, 2), True], []]
    save_workbook(tmp_path / "s.xlsx", prices=[*table, ["007", "2024-02-01", "12.25", "NULL", False]])
    text = "id,at,price,day,ok\n7,2024-01-31 18:00,0.3,2024-01-02,true\n007,2024-02-01,12.25,,false\n"
    landed = land_file(tmp_path, None, SHANGHAI, "s.xlsx")
    assert rows(landed)[0] == ("7", "2024-01-31 10:00:00+00", "0.30", "2024-01-02", "true")
    assert landed.digest == land_file(tmp_path / "csv", text, SHANGHAI).digest


def test_one_of_several_sheets_must_be_chosen(tmp_path):
    save_workbook(tmp_path / "s.xlsx", a=[["id"], [1]], b=[[], [], [None, "id", "at"], [None, 2, "soon"]])
    with pytest.raises(ConfigError, match=r"sources\.s\.table` to one of: a, b"):
        land_file(tmp_path, None, path="s.xlsx")
    assert rows(land_file(tmp_path, None, path="s.xlsx", table="b")) == [("2", "soon")]
    with pytest.raises(DataError, match="row 4, column 'at'"):
        land_file(tmp_path, None, TIMED, "s.xlsx")  # only b has the mapped columns


def test_numbers_typed_as_text_among_true_numbers_are_not_guessed_at(tmp_path):
    save_workbook(tmp_path / "s.xlsx", a=[["price", "n"], ["3,25", "1.200"], [2, 1.125]])
    with pytest.raises(DataError, match=r"sources\.s\.decimal"):
        land_file(tmp_path, None, path="s.xlsx")
    assert rows(land_file(tmp_path, None, path="s.xlsx", decimal=",")) == [("3.25", "1200.000"), ("2.00", "1.125")]


def test_sqlite_values_of_any_affinity(tmp_path):
    with closing(sqlite3.connect(tmp_path / "s.db")) as db:
        db.executescript(
            """create table things (id, at text, n integer, f real, zip text, b blob);
            insert into things values (7.0, '2024-01-31 18:00:00', 9007199254740993, 1.5, '123', x'41'),
                (' 007 ', '', null, 2, '456', null), ('', null, 1, null, null, null)"""
        )
    landed = land_file(tmp_path, None, SHANGHAI, "s.db", table="things")
    assert list(landed.columns.values()) == ["VARCHAR", TIMESTAMPTZ, "BIGINT", "DOUBLE", "VARCHAR", "BLOB"]
    assert column(landed, "id") == ["7", "007", None]
    assert rows(landed)[0] == ("7", "2024-01-31 10:00:00+00", "9007199254740993", "1.5", "123", "A")
    with pytest.raises(ConfigError, match="Did you mean 'things'"):
        land_file(tmp_path, None, path="s.db", table="thing")


def test_a_table_of_a_duckdb_file(tmp_path):
    with duckdb.connect(tmp_path / "s.db") as db:
        db.execute("create schema shop; create table shop.t as select 7.00 as id, pow(10, 20)::hugeint + 1 as big")
        db.execute("create view v as select id from shop.t")
    assert rows(land_file(tmp_path, None, KEYED, "s.db", table="shop.t")) == [("7", "100000000000000000001")]
    assert rows(land_file(tmp_path, None, KEYED, "s.db", table="v")) == [("7",)]


def land_function(root, body):
    files = {"wiki.py": f"import pyarrow as pa\ndef pages():\n    {body}\n"}
    return land(workspace(root, files, {"s": {"python": "wiki:pages"}}, **KEYED))["s"]


def test_a_function_is_run_at_every_build(tmp_path):
    pages = "yield pa.table({'id': [1], 'n': [None]}); yield pa.record_batch({'n': [2.5], 'id': [%d]})"
    assert rows(land_function(tmp_path, pages % 2)) == [("1", None), ("2", "2.5")]
    assert rows(land_function(tmp_path, pages % 3)) == [("1", None), ("3", "2.5")]
    assert land_function(tmp_path, "yield from ()").columns == {"id": "BIGINT", "n": "DOUBLE"}


@pytest.mark.parametrize(
    "body, message",
    [("yield pa.table({'id': [1]}); raise TimeoutError('page 2')", "TimeoutError: page 2"), ("yield {}", "a dict")],
)
def test_a_function_that_fails_lands_nothing(tmp_path, body, message):
    with pytest.raises(PackhouseError, match=message):
        land_function(tmp_path, body)


ROWS = [{"id": 7, "n": 1.5}, {"id": 8}]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("value, table", [(ROWS, None), ({"next": None, "items": ROWS}, "items")])
def test_a_json_list_lands_like_json_lines(tmp_path, value, table, indent):
    landed = land_file(tmp_path, json.dumps(value, indent=indent), KEYED, "s.json", table=table)
    assert rows(landed) == [("7", "1.5"), ("8", None)]


@pytest.mark.parametrize(
    "content, message",
    [
        (json.dumps({"items": ROWS, "count": 2}, indent=2), r"sources\.s\.table` must name .* Choose from: items\."),
        (json.dumps(ROWS)[:-3], "cut off or damaged"),
        ("[1, 2]", "a list of objects"),
        ('{"id": 1}\n\n[1]\n{"id": }\n', "lines 3, 4"),
        ('{"id": 1}\n{"id": 2, "a', "line 2: .*cut off"),
        ('{"id": 1}\n\n{"id": 2, "at": "soon"}\n', "line 3, column 'at': 'soon'"),
        ('{"id": [1], "at": null}\n', "line 1, column 'id'.*list"),
        ('[{"id": 1}, {"id": 2, "at": "soon"}]', "record 2, column 'at'"),
    ],
)
def test_bad_json_is_named(tmp_path, content, message):
    with pytest.raises(PackhouseError, match=message):
        land_file(tmp_path, content, TIMED, "s.json")


def test_merged_cells_hold_for_all_their_rows_and_name_the_columns_below(tmp_path):
    table = [["Budget"], ["Team", "Plan", None, "Note"], [None, "Heads", "Cost"], ["IT", 1, 10, "new"], [None, 2, 20]]
    indented = [[None, *row] for row in [*table, [None, 3, 30]]]
    save_workbook(tmp_path / "s.xlsx", "B1:E1", "B2:B3", "C2:D2", "E2:E3", "B4:B5", plan=indented)
    landed = land_file(tmp_path, None, path="s.xlsx")
    assert list(landed.columns) == ["Team", "Plan Heads", "Plan Cost", "Note"]
    assert rows(landed) == [("IT", "1", "10", "new"), ("IT", "2", "20", None), (None, "3", "30", None)]


def test_a_row_of_units_belongs_to_the_header_and_a_note_below_numbers_is_no_record(tmp_path):
    table = [["id", "cost", "n"], [None, "EUR"], [1, 10, 2], [2, 20, 3], ["Prepared by: Ann"]]
    save_workbook(tmp_path / "s.xlsx", "A1:A2", costs=table)
    landed = land_file(tmp_path, None, KEYED, path="s.xlsx")
    assert list(landed.columns) == ["id", "cost EUR", "n"]
    assert rows(landed) == [("1", "10", "2"), ("2", "20", "3")]


@pytest.mark.parametrize("depth", [51, 900, 100_000])
@pytest.mark.parametrize("opening, closing", [("[", "]"), ('{"a":', "}")])
def test_json_nested_past_the_limit_is_refused_by_its_line(tmp_path, depth, opening, closing):
    def nested(depth):
        return f'{{"id": 1}}\n{{"id": 2, "v": {opening * depth}1{closing * depth}}}\n'

    with pytest.raises(DataError, match=r"line 2.*more than 50 deep"):
        land_file(tmp_path, nested(depth), path="s.jsonl")
    if depth == 51:
        assert column(land_file(tmp_path, nested(50), path="s.jsonl"), "v")[1].count(closing) == 50


PEOPLE = {"u1": {"name": "Ann"}, "007": {"name": "Bob", "age": 3}}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("value, table", [(PEOPLE, None), ({"people": PEOPLE, "count": 2}, "people")])
def test_a_json_object_keyed_by_id_is_a_table(tmp_path, value, table, indent):
    landed = land_file(tmp_path, json.dumps(value, indent=indent), KEYED, "s.json", table=table)
    assert rows(landed) == [("u1", "Ann", None), ("007", "Bob", "3")]


@pytest.mark.parametrize(
    "record, columns",
    [({"order_id": 7}, ["order_id"]), ({"id": "7"}, ["id"]), ({"id": 1}, ["key", "id"]), ({"n": 1}, ["id", "n"])],
)
def test_the_key_of_a_json_record_is_neither_lost_nor_repeated(tmp_path, record, columns):
    landed = land_file(tmp_path, json.dumps({"7": record}), path="s.json")
    assert (list(landed.columns), rows(landed)[0][0]) == (columns, "7")


def test_a_nested_number_that_a_float_would_round_keeps_its_digits(tmp_path):
    content = '{"exact": {"sum": 12345678901234567.89}, "float": {"sum": 0.30000000000000004}}\n'
    landed = land_file(tmp_path, content, path="s.jsonl")
    assert rows(landed) == [('{"sum":12345678901234567.89}', "{'sum': 0.30000000000000004}")]
