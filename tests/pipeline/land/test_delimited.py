import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import settings as effort
from hypothesis import strategies as st

from packhouse.errors import ConfigError, DataError
from packhouse.pipeline.land import land
from tests.pipeline.land.landing import HIDDEN, KEYED, TIMED, TIMESTAMPTZ, column, land_file, rows, workspace
from tests.support import DATA, needs_data

CLEAN = 'id,at,price,note\n007,2024-01-31 10:00:00,1250.50,"a, b"\nNA,2024-02-01 11:30:00,3.25,\n'
EXPECTED = [("007", "2024-01-31 10:00:00+00", "1250.50", "a, b"), ("NA", "2024-02-01 11:30:00+00", "3.25", None)]
SAVED = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN[:-1],
    "title": "Price list\nMade on Monday,,,\n\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\nNA", "\n\n,,,\n  \n,\nNA") + "\n,,,\n",
    "null": CLEAN.replace("3.25,", "3.25,NULL"),
    "header spelling": CLEAN.replace("id,at,price", " ID , At ,price "),
    "spaces": CLEAN.replace("007,", " 007 , ").replace(",3.25", ", 3.25 "),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "trailing delimiter below the header": CLEAN.replace("\n", ",\n").replace("note,", "note"),
    "repeated header": CLEAN.replace("\nNA", "\nid,at,price,note\nNA"),
    "totals": CLEAN + "Total,,1253.75,\n",
    "tab after a key": CLEAN.replace("007", "007\t"),
    "tabs": CLEAN.replace(",", "\t").replace("a\t b", "a, b"),
    "german": "sep=;\nid;at;price;note\n007;31.01.2024 10:00;1.250,50;a, b\nNA;01.02.2024 11:30;3,25;\n",
    "american": 'id,at,price,note\n007,1/31/2024 10:00 AM,"1,250.50","a, b"\nNA,2/1/2024 11:30 AM,3.25,\n',
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_lands_like_a_clean_one(tmp_path, form):
    landed = land_file(tmp_path / "saved", SAVED[form], TIMED)
    assert rows(landed) == EXPECTED
    assert landed.columns == {"id": "VARCHAR", "at": TIMESTAMPTZ, "price": "DECIMAL(18,2)", "note": "VARCHAR"}
    assert landed.digest == land_file(tmp_path / "clean", gzip.compress(CLEAN.encode()), TIMED, "s.csv.gz").digest


UNSEEN = "\u200bid,n\n---,-\n\u202d7\u202c,1\n\ufeff\u200bid,n\n8\0\0,2\n"
GUARDED = 'id,sum\n="007",=1+1\n"=""1234567890123456789""","=""a""&""b"""\n'


@pytest.mark.parametrize(
    "content, settings, expected",
    [
        *((UNSEEN, {"types": types}, [("7", "1"), ("8", "2")]) for types in ({}, {"id": "text"}, {"id": "integer"})),
        (GUARDED, {}, [("007", "=1+1"), ("1234567890123456789", '="a"&"b"')]),
        ("id,a,b\n1,x\n2,x,y", {"bad_rows": "set_aside"}, [("2", "x", "y")]),  # a bad row does not make it cut off
    ],
)
def test_what_exports_leave_around_the_values_is_dropped(tmp_path, content, settings, expected):
    assert rows(land_file(tmp_path, content, KEYED, **settings)) == expected


@effort(max_examples=25)
@given(
    st.lists(st.tuples(*[st.text("ab,;\t|\"'\n 订\\", max_size=5).map(lambda text: f"x{text}x")] * 2), max_size=4),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_writes_is_read_back(tmp_path_factory, table, delimiter, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("id", "note"), *table])
    assert rows(land_file(tmp_path_factory.mktemp("w"), text.getvalue(), KEYED)) == table


@pytest.mark.parametrize("encoding, word", [("gbk", "订单一"), ("windows-1252", "Café"), ("utf-16", "Café")])
def test_another_encoding_is_one_setting_that_the_error_names(tmp_path, encoding, word):
    content = f"id,n\n{word},1\n".encode(encoding)
    with pytest.raises(DataError, match=r"sources\.s\.encoding"):
        land_file(tmp_path, content)
    assert rows(land_file(tmp_path, content, encoding=encoding)) == [(word, "1")]


@pytest.mark.parametrize("bad", ["2,Main St, 5,Rio", "2,Main St, 5,", "2,Main St, 5,NULL", "2,x", '2,"a"b,c'])
def test_a_bad_row_is_named_by_its_line_and_never_shifted(tmp_path, bad):
    content = f'Title\nid,street,city\n1,"two\nlines",Bern\n\n{bad}\n{bad}\n3,High St,York\n4,Low St,Bath\n'
    with pytest.raises(DataError, match=r"'s', s\.csv: 2 rows .* lines 6, 7\..*sources\.s\.bad_rows: set_aside"):
        land_file(tmp_path, content, KEYED)
    landed = land_file(tmp_path, content, KEYED, bad_rows="set_aside")
    assert column(landed, "id") == ["1", "3", "4"]
    assert "lines 6, 7" in landed.warnings[-1]


CUT_ROWS = ["3,x", '3,x,"half of a', '3,x,"two\nlin', '3,"two\nlines"', '3,x,"' + "x" * 20_000]
DAMAGED = [
    *((f"id,a,b\n1,x,y\n2,x,y\n{end}", "line 4: .*cut off") for end in CUT_ROWS),
    ("id,at\n1,2024-01-31 10:00\n2,2024-01-3", "line 3, .*cut off"),
    ('id,note\n1,a\n2,"open\n3,b\n4,"c"\n5,d\n', "line 3: a quote"),
    ('"id,v\n1,a\n2,b\n', "line 1: a quote"),
    ("id,n\n7,1\n1.23457E+18,2\n", r"line 3, column 'id': '1\.23457E\+18' is a long number"),
    ("id," + ",".join(f"c{n}" for n in range(2000)) + "\n", "more than 2,000 columns"),
    ("id,ID\n1,2\n", "two columns are called 'ID'"),
]


@pytest.mark.parametrize("content, message", DAMAGED, ids=range(len(DAMAGED)))
def test_damage_is_refused_even_when_bad_rows_are_set_aside(tmp_path, content, message):
    with pytest.raises(DataError, match=message):
        land_file(tmp_path, content, KEYED, bad_rows="set_aside")


@pytest.mark.parametrize(
    "path, content, message",
    [
        ("s.csv", "a,b\n1,2,3,4,5\n4,5,6,7,8\n", "lines 2, 3"),
        ("s.csv", f"id,a\n1,{'x' * 9_000_000}\n2,y\n", "8,000,000 bytes"),
        ("s.csv.gz", gzip.compress(b"id,a\n" + b"".join(b"%d,x\n" % n for n in range(50_000)))[:-2000], "cut off"),
    ],
    ids=["a short header", "a long row", "a truncated gzip"],
)
def test_rows_that_cannot_be_read_are_refused(tmp_path, path, content, message):
    with pytest.raises(DataError, match=message):
        land_file(tmp_path, content, path=path)


@pytest.mark.parametrize("content", ["", "id,at\n", "id,a", "\n\n"])
def test_a_file_without_rows_lands_empty_with_the_mapped_columns(tmp_path, content):
    landed = land_file(tmp_path, content, TIMED)
    assert (landed.rows, landed.columns["id"], landed.columns["at"]) == (0, "VARCHAR", TIMESTAMPTZ)


def test_the_files_of_a_glob_are_matched_by_column_name(tmp_path):
    files = {"in/a.csv": "id,Unit Price\n1,2.5\n", "in/b.csv": "unit_price;extra;ID\n3.75;x;2\n", "in/c.csv": ""}
    landed = land(workspace(tmp_path, files, {"s": {"path": "in/*.csv"}}, **KEYED))["s"]
    assert list(landed.columns) == ["id", "Unit Price", "extra"]
    assert rows(landed) == [("1", "2.50", None), ("2", "3.75", "x")]
    with pytest.raises(ConfigError, match=r"in/d\.csv: there is no column 'id', which entities\.Thing\.key .*'Idd'"):
        land(workspace(tmp_path, {"in/d.csv": "Idd,extra\n1,x\n"}, {"s": {"path": "in/*.csv"}}, **KEYED))


def test_odd_names_stay_text_and_repeated_or_missing_ones_are_numbered(tmp_path):
    landed = land_file(tmp_path / "it's a=b", 'rowid,"a"" from x; --",line,Line,\nv,w,x,y,z\n', path="o'[1].csv")
    assert list(landed.columns) == ["rowid", 'a" from x; --', "line", "Line_2", "column_5"]
    assert rows(landed) == [tuple("vwxyz")]


@pytest.mark.parametrize("content", ["id,at\n1,sekret\n", "id,at\n1,sekret,x\n2,\n", "1,sekret\n2,other\n"])
def test_no_message_quotes_a_restricted_value(tmp_path, content):
    thing = {"source": "s", "key": "id", "updated_at": "at", "restricted": {"at": HIDDEN}}
    with pytest.raises((DataError, ConfigError)) as error:
        land_file(tmp_path, content, {"entities": {"Thing": thing}})
    assert "sekret" not in str(error.value)


@needs_data("northwind")
def test_northwind_has_176_orders_with_unquoted_commas(tmp_path):
    path = str(DATA / "northwind" / "orders.csv")
    with pytest.raises(DataError, match="176 rows cannot be parsed, at lines 4, 5, 6, 7, 10"):
        land_file(tmp_path, None, path=path)
    assert land_file(tmp_path, None, path=path, bad_rows="set_aside").rows == 830 - 176


@pytest.mark.parametrize(
    "foot, kept",
    [
        ("Total,,6\n,,\n制表人：李娜,审核：王芳,\nDo not forward this,,\n", []),
        ("Prepared by:,Ann,\nDo not forward this,,\n", []),
        ("Rio de Janeiro,d,4\n", ["Rio de Janeiro"]),
        ("Rio de Janeiro,,\n", ["Rio de Janeiro"]),
        ("This report was made by the ledger,,\nDo not forward this,,\n", []),
        ("Mary Ann Jones,,4\n", ["Mary Ann Jones"]),
        ("Re: refund,d,\n", ["Re: refund"]),
        ("SKU:4,,\n", ["SKU:4"]),
        ("9,,\n", ["9"]),
        ("Total,,7\n", ["Total"]),
    ],
)
def test_totals_and_notes_below_a_table_are_no_records(tmp_path, foot, kept):
    landed = land_file(tmp_path, "id,name,n\n1,a,1\n2,b,2\n3,c,3\n" + foot, KEYED)
    assert column(landed, "id") == ["1", "2", "3", *kept]
    assert any("2 line(s) of notes" in warning for warning in landed.warnings) == (not kept)


@pytest.mark.parametrize(
    "zone, first, last",
    [("Etc/GMT-8", "00:00:00", "15:59:59"), ("Etc/GMT+6", "06:00:00", "23:59:59")],
)
def test_never_stays_on_the_calendar_in_any_zone(tmp_path, zone, first, last):
    content = "id,at\n1,0001-01-01T00:00:00\n2,9999-12-31 23:59:59\n3,\n"
    landed = land_file(tmp_path, content, {**TIMED, "timezone": zone})
    assert column(landed, "at") == [f"0001-01-01 {first}+00", f"9999-12-31 {last}+00", None]
