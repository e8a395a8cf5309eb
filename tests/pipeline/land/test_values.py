from datetime import datetime
from decimal import Decimal

import duckdb
import pytest
from hypothesis import given
from hypothesis import settings as effort
from hypothesis import strategies as st

from packhouse.core import ids
from packhouse.errors import DataError
from packhouse.pipeline.land import land
from tests.pipeline.land.landing import KEYED, TIMED, TIMESTAMPTZ, column, land_file, workspace


def land_values(root, name, values, config=None, delimiter=",", **settings):
    other = "n" if name == "id" else "id"
    lines = [f"{other}{delimiter}{name}", *(f'{n}{delimiter}"{value}"' for n, value in enumerate(values))]
    landed = land_file(root, "\n".join(lines) + "\n", config, **settings)
    return landed.columns[name], column(landed, name)


@pytest.mark.parametrize("key", ["007", "NA", "1e5", "1.10", "9" * 19, "订单一", "a/b", "-0", "+1", "true", "1,5"])
def test_a_key_keeps_its_spelling(tmp_path, key):
    assert land_values(tmp_path, "id", [key, "7", " "], KEYED)[1] == [key, "7", None]


@pytest.mark.parametrize(
    "values",
    [
        ["007", "12"],
        ["+8613800138000", "12"],
        ["110105199001011234"],
        ["1e5", "2"],
        ["1.2.10", "1.3.11"],
        ["01.5"],
        ["138 001 380"],
        ["$5.00"],
        ["192.168.100.200"],
        ["100,200", "101,202,303"],
        ["1234-5-6"],
        ["(1)", "2-"],
        ["NA", "-"],
        ["2024-02-30"],
        ["10:30:00"],
        ["Lot 12 2024"],
        ["555-123-4567"],
        ["0." + "1" * 40],
    ],
)
def test_what_a_type_would_change_stays_text(tmp_path, values):
    assert land_values(tmp_path, "v", values) == ("VARCHAR", values)


@pytest.mark.parametrize(
    "values, settings, kind, expected",
    [
        (["1", "-2", ""], {}, "BIGINT", ["1", "-2", None]),
        (["0.1", "12345678901234567890.12"], {}, "DECIMAL(38,2)", ["0.10", "12345678901234567890.12"]),
        (["1.5e-07", "1.2505E+03"], {}, "DECIMAL(18,8)", ["0.00000015", "1250.50000000"]),
        (["1.5E7", "2.0"], {}, "DECIMAL(18,1)", ["15000000.0", "2.0"]),
        (["1.5e-70", "2.5"], {}, "DOUBLE", ["1.5e-70", "2.5"]),
        (["(1,250.50)", "3.25-", "#DIV/0!", "-"], {}, "DECIMAL(18,2)", ["-1250.50", "-3.25", None, None]),
        (["1.5", "N/A"], {}, "DECIMAL(18,1)", ["1.5", None]),
        (["TRUE", "false"], {}, "BOOLEAN", ["true", "false"]),
        (["1,234,567", "1,234"], {}, "BIGINT", ["1234567", "1234"]),
        (["1.234"], {}, "DECIMAL(18,3)", ["1.234"]),
        (["1 234,5", "−2"], {"delimiter": ";"}, "DECIMAL(18,1)", ["1234.5", "-2.0"]),
        (["1,234"], {"decimal": ","}, "DECIMAL(18,3)", ["1.234"]),
        (["1,234"], {"decimal": "."}, "BIGINT", ["1234"]),
        (["007", "7.0"], {"types": {"V": "integer"}}, "BIGINT", ["7", "7"]),
        (["1.25e-3"], {"types": {"v": "decimal"}}, "DECIMAL(18,5)", ["0.00125"]),
        (["1", "2"], {"types": {"v": "text"}}, "VARCHAR", ["1", "2"]),
        (["yes", "0", "否"], {"types": {"v": "bool"}}, "BOOLEAN", ["true", "false", "false"]),
        (["1706695200"], {"types": {"v": "epoch_seconds"}}, TIMESTAMPTZ, ["2024-01-31 10:00:00+00"]),
        (["2025年3月1日 14时30分"], {}, TIMESTAMPTZ, ["2025-03-01 14:30:00+00"]),
        (["2025年3月1日 9时05分07秒"], {}, TIMESTAMPTZ, ["2025-03-01 09:05:07+00"]),
        (["01/02/2024"], {"date_order": "dmy"}, "DATE", ["2024-02-01"]),
        (["01/02/2024"], {"date_order": "mdy"}, "DATE", ["2024-01-02"]),
        (["01/02/2024", "", "13/02/2024"], {}, "DATE", ["2024-02-01", None, "2024-02-13"]),
    ],
)
def test_types_are_inferred_or_given(tmp_path, values, settings, kind, expected):
    assert land_values(tmp_path, "v", values, **settings) == (kind, expected)


@pytest.mark.parametrize(
    "values, settings, message",
    [
        (["1", "1,234"], {}, r"line 3, column 'v': '1,234' .*sources\.s\.decimal"),
        (["1.234"], {"delimiter": ";"}, r"sources\.s\.decimal"),
        (["1,2"], {}, r"sources\.s\.decimal"),
        (["01/01/2024", "01/02/2024"], {}, r"line 3, .*'01/02/2024'.*sources\.s\.date_order` to dmy or mdy"),
        (["24/01/02"], {}, "dmy or ymd"),
        (["1", "1.5"], {"types": {"v": "integer"}}, r"line 3, .*'1\.5'"),
        (["1,5", "x"], {"types": {"v": "decimal"}}, "line 3, .*'x'"),
        (["maybe"], {"types": {"v": "boolean"}}, "line 2, .*'maybe'"),
        (["soon"], {"types": {"v": "epoch_ms"}}, "line 2, .*'soon' is not a Unix time"),
    ],
)
def test_an_ambiguous_or_wrong_value_is_named_with_the_setting(tmp_path, values, settings, message):
    with pytest.raises(DataError, match=message):
        land_values(tmp_path, "v", values, **settings)


@pytest.mark.parametrize("role", [TIMED, KEYED])
@pytest.mark.parametrize(
    "written",
    [
        ["2024-01-31 18:05", "2024-01-31T10:05:00Z", "2024-01-31T11:05:00.000+01:00", "2024-01-31 05:05:00-05"],
        ["2024/1/31 18:05", "2024年1月31日 18:05", "2024/1/31 下午6:05:00", "2024-01-31t10:05:00z", "20240131T18:05"],
        ["Jan 31, 2024 6:05 PM", "31-Jan-2024 18:05", "31 January 2024 18:05", "January 31st, 2024 at 6:05 p.m."],
        ["Wed, 31 Jan 2024 10:05:00 GMT", "2024-01-31 11:05:00 +0100", "2024-01-31 10:05:00 UTC", "31-Jan-24 18:05"],
    ],
)
def test_times_without_an_offset_are_read_in_the_workspace_zone(tmp_path, written, role):
    landed = land_values(tmp_path, "at", written, {**role, "timezone": "Asia/Shanghai"})
    assert landed == (TIMESTAMPTZ, ["2024-01-31 10:05:00+00"] * len(written))


@pytest.mark.parametrize("written", ["20240131180507", "20240131T180507Z", "31-JAN-24 06.05.07.000000 PM"])
def test_times_as_databases_export_them(tmp_path, written):
    assert land_values(tmp_path, "at", [written, "00.00.0000"], TIMED)[1] == ["2024-01-31 18:05:07+00", None]


@pytest.mark.parametrize(
    "value", ["soon", "2024-02-30", "01/13/2024", "2024-01-31 25:00", "2024-01-31 10:00 CST", "45322", "infinity"]
)
def test_a_time_that_is_none_is_named_by_line_and_value(tmp_path, value):
    with pytest.raises(DataError, match=f"s.csv, line 4, column 'at': '{value}'.*entities.Thing.updated_at"):
        land_values(tmp_path, "at", ["13/01/2024", "14/01/2024", value], TIMED)


def test_another_column_can_settle_the_decimal_mark(tmp_path):
    assert column(land_file(tmp_path, 'a,b\n"1,200",3.25\n'), "a") == ["1200"]
    assert column(land_file(tmp_path, "a;b\n1,200;3,25\n"), "a") == ["1.200"]


@pytest.mark.parametrize(
    "name, values, warning",
    [
        ("v", [*map(str, range(20)), "about 3"], "line 22, column 'v': 'about 3' is unlike"),
        ("v", ["1", "N/A"], "'N/A' and the like are read as missing"),
        ("id", ["7.0", "8.0"], "every other key end in .0"),
    ],
)
def test_a_surprising_reading_is_reported(tmp_path, name, values, warning):
    lines = "".join(f"{value},x\n" for value in values)
    assert warning in land_file(tmp_path, f"{name},w\n{lines}", KEYED if name == "id" else None).warnings[0]


def test_the_whole_column_decides_and_the_order_is_kept(tmp_path):
    lines = "".join(f"{n},{n},{n},{n % 28 + 1}/1/2024\n" for n in range(130_000))
    landed = land_file(tmp_path, f"id,a,b,day\n{lines}130000,1.5,A7,\n", KEYED)
    assert landed.columns == {"id": "BIGINT", "a": "DECIMAL(18,1)", "b": "VARCHAR", "day": "DATE"}
    assert column(landed, "id") == [str(n) for n in range(130_001)]


@effort(max_examples=20)
@given(
    st.lists(
        st.tuples(st.decimals(-(10**12), 10**12, places=2), st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1))),  # noqa: DTZ001
        min_size=1,
        max_size=4,
    ),
    st.sampled_from([("%d.%m.%Y %H:%M:%S", "dmy"), ("%m/%d/%Y %I:%M:%S %p", "mdy"), ("%d %b %Y %H:%M:%S.000", None)]),
)
def test_numbers_and_times_are_read_as_they_were_formatted(tmp_path_factory, table, style):
    german = str.maketrans(",.", ".,")
    lines = "".join(f"{f'{number:,}'.translate(german)};{time:{style[0]}}\n" for number, time in table)
    landed = land_file(tmp_path_factory.mktemp("w"), f"n;t\n{lines}", date_order=style[1])
    assert list(map(Decimal, column(landed, "n"))) == [number for number, _ in table]
    assert column(landed, "t") == [f"{time:%Y-%m-%d %H:%M:%S}+00" for _, time in table]


def test_rows_that_several_threads_read_keep_their_order(tmp_path):
    sql = "select *, note in ('a', 'b', 'c', 'd', 'e', 'f', 'g') as known from s"
    lines = "".join(f"{n},{n % 99}.5,2024-01-31 10:00:00,{'x' * 70}\n" for n in range(400_000))
    sources = {"s": {"path": "s.csv", "nulls": list("abcdefg")}, "q": {"sql": sql}}
    for landed in land(workspace(tmp_path, {"s.csv": f"id,price,at,note\n{lines}"}, sources)).values():
        misplaced = "select count(*) from read_parquet(?, file_row_number = true) where id <> file_row_number"
        assert duckdb.execute(misplaced, [landed.file]).fetchall() == [(0,)]


@pytest.mark.parametrize("types", [{}, {"id": "text"}])
def test_one_text_is_one_key_however_its_accents_are_encoded(tmp_path, types):
    landed = land_file(tmp_path, "id,n\nZoe\u0308,1\nZo\u00eb,2\n", KEYED, types=types)
    assert column(landed, "id") == ["Zo\u00eb", "Zo\u00eb"]
    assert ids.entity_id("Thing", ["id"], {"id": "Zoe\u0308"}) == "Thing:Zo\u00eb"


def test_keys_that_differ_only_in_letter_case_stay_apart_with_a_warning(tmp_path):
    assert not land_file(tmp_path, "id,n\nOak Inc,1\nOak Inc,2\nELM,3\n", KEYED).warnings
    landed = land_file(tmp_path, "id,n\nELM,3\nOak Inc,1\nOAK INC,2\n", KEYED)
    assert column(landed, "id") == ["ELM", "Oak Inc", "OAK INC"]
    assert "line 3, column 'id': 'Oak Inc' differs from another key only in letter case" in landed.warnings[0]


def test_a_two_digit_year_that_may_be_a_year_of_birth_is_not_guessed_at(tmp_path):
    assert column(land_file(tmp_path, "day\n31/01/99\n31/01/30\n31/01/2055\n", date_order="dmy"), "day")[:2] == [
        "1999-01-31",
        "2030-01-31",
    ]
    with pytest.raises(DataError, match=r"line 3.*'31/01/55' has a two-digit year.*sources\.s\.century_start"):
        land_file(tmp_path, "day\n31/01/99\n31/01/55\n13/01/04\n", date_order="dmy")
    landed = land_file(tmp_path, None, date_order="dmy", century_start=1930)
    assert column(landed, "day") == ["1999-01-31", "1955-01-31", "2004-01-13"]


@pytest.mark.parametrize(
    "kind, said", [("integer", "a number, but the column has the type integer"), ("date", "a date or a time,")]
)
def test_a_column_in_which_no_value_fits_its_type_is_not_said_to_have_one_odd_value(tmp_path, kind, said):
    with pytest.raises(DataError, match=f"is not {said}"):
        land_file(tmp_path, "id,bio\n1,sails\n2,rows\n", types={"bio": kind})
