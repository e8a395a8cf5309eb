"""Sheets and CSV files as people lay them out: several tables, no header, number formats and hidden rows."""

import openpyxl
import pytest

from packhouse.errors import ConfigError, DataError
from packhouse.pipeline.land.readers import number_formats
from tests.pipeline.land.landing import KEYED, column, land_file, rows, save_workbook

STAFF = [["id", "name", "hours"], ["e1", "Ann", 38], ["e2", "Bob", 20]]
SITES = [["site", "town", "desks"], ["North", "Hull", 12], ["South", "Bath", 7]]
GAP = [None, None, None]


@pytest.fixture(params=["s.xlsx", "s.csv"])
def land_table(request, tmp_path):
    def land_as(table, config=None, **settings):
        if request.param == "s.xlsx":
            save_workbook(tmp_path / "s.xlsx", sheet=table)
        else:
            lines = (",".join("" if cell is None else str(cell) for cell in row) for row in table)
            (tmp_path / "s.csv").write_text("\n".join(lines) + "\n")
        return land_file(tmp_path, None, config, request.param, **settings)

    return land_as


@pytest.mark.parametrize("between", [[[]], [GAP, GAP], [GAP, ["Sites", None, None]], [GAP, ["Sites", None, None], GAP]])
def test_a_second_table_is_refused_by_its_row_and_each_can_be_read(land_table, between):
    table, line = [*STAFF, *between, *SITES], 4 + len(between)
    with pytest.raises(DataError, match=rf"(row|line) {line} seems to be the header of a second table"):
        land_table(table, KEYED)
    assert rows(land_table(table, KEYED, table_end="next_header")) == [("e1", "Ann", "38"), ("e2", "Bob", "20")]
    assert column(land_table(table, header_line=line), "desks") == ["12", "7"]


def test_a_table_may_end_at_a_blank_row_or_go_on_past_a_row_of_words(land_table):
    table = [*STAFF, GAP, ["e3", "Cy", "varies"], ["e4", "Di", 8]]
    assert land_table(table, table_end="blank_row").rows == 2
    assert land_table(table, table_end="last_row").rows == 4


@pytest.mark.parametrize(
    "rest",
    [[GAP, ["e3", "Cy", 5]], [GAP, ["e3", "Cy", "N/A"]], [GAP, ["e3", "Cy", None]], [GAP, STAFF[0], ["e3", "Cy", 5]]],
)
def test_a_blank_row_or_a_repeated_header_inside_a_table_changes_nothing(land_table, rest):
    assert column(land_table([*STAFF, *rest, ["e4", "Di", 8]], KEYED), "id") == ["e1", "e2", "e3", "e4"]


@pytest.mark.parametrize(
    "table",
    [
        [[n, f"Nut {n}", n * 1.5] for n in range(301, 306)],
        [[f"E-{n}", name, "open"] for n, name in enumerate(["Ann", "Bob", "Cy", "Di", "Ed"])],
        [[name, f"{name}@example.com", "open"] for name in ["ann", "bob", "cy", "di", "ed"]],
    ],
)
def test_a_first_record_is_not_taken_for_a_header(land_table, table):
    with pytest.raises(DataError, match=r"no header.*sources\.s\.header"):
        land_table(table)
    landed = land_table(table, KEYED, header=["id", "b", "c"])
    assert column(landed, "id") == [str(row[0]) for row in table]
    assert land_table(table, header=["id", "b", "c"], header_line=1).rows == 4


@pytest.mark.parametrize("header", [["town", 2023, 2024], ["town", "q1", "q2"], ["town", "total", 7], [0, 1, 2]])
def test_a_header_may_hold_numbers(land_table, header):
    assert land_table([header, ["Hull", 5, 6], ["Bath", 7, 8]]).rows == 2


def test_too_few_names_are_refused(land_table):
    with pytest.raises((ConfigError, DataError), match=r"2 names|more cells"):
        land_table(STAFF[1:], header=["id", "name"])


def formatted(path, *table):
    """Each cell is a value, or a value and its number format. The table starts at B2."""
    book = openpyxl.Workbook()
    for row, cells in enumerate(table, 2):
        for place, given in enumerate(cells, 2):
            value, code = given if isinstance(given, tuple) else (given, "General")
            book.active.cell(row, place, value).number_format = code
    book.save(path / "s.xlsx")
    return book


def test_leading_zeros_and_differing_currencies_are_kept(tmp_path):
    euros, pounds = "#,##0.00\\ [$€-407]", '"£"#,##0.00;[Red]\\-"£"#,##0.00'
    formatted(
        tmp_path,
        ["id", "fee", "rent", "share", "weight"],
        [(501, "00000"), (40, euros), (900, euros), (0.25, "0%"), (3, '0 "kg"')],
        [(90210, "00000"), (40.5, pounds), (750, '"€"0'), (0.5, "0.0%"), (3, '0" lb"')],
    )
    landed = land_file(tmp_path, None, KEYED, "s.xlsx")
    assert rows(landed) == [("00501", "€40", "900", "0.25", "3 kg"), ("90210", "£40.5", "750", "0.50", "3 lb")]
    assert landed.columns["rent"] == "BIGINT"
    with pytest.raises(DataError, match="'€40' is not a number"):
        land_file(tmp_path, None, KEYED, "s.xlsx", types={"fee": "decimal"})


def test_currencies_stay_apart_between_the_files_of_a_glob(tmp_path):
    for folder, code in (("a", '"$"0'), ("b", '"¥"0')):
        (tmp_path / folder).mkdir()
        formatted(tmp_path / folder, ["id", "fee"], [folder, (5, code)])
    assert column(land_file(tmp_path, None, KEYED, "*/s.xlsx"), "fee") == ["$5", "¥5"]


@pytest.mark.parametrize(
    "code, number, spelled",
    [("00000\\-0000", 21340001, "02134-0001"), ('"INV-"000', 7, "INV-007"), ("000", 12345, "12345")],
)
def test_a_code_is_spelled_as_the_sheet_shows_it(code, number, spelled):
    assert number_formats.parse(code).format_digits(number) == spelled


@pytest.mark.parametrize("code", ["0", "0.00", "#,##0_);(#,##0)", '#,##0,"K"', "yyyy\\-mm", "[$-409]0", "0.0%", "@"])
def test_a_format_that_only_presents_a_number_is_ignored(code):
    assert number_formats.parse(code) is None


def test_hidden_rows_and_columns_and_error_cells_are_named(tmp_path):
    book = formatted(tmp_path, ["id", "cost"], ["a", 1], ["b", 2], ["c", "#DIV/0!"])
    book.active.row_dimensions[4].hidden = book.active.column_dimensions["C"].hidden = True
    book.save(tmp_path / "s.xlsx")
    landed = land_file(tmp_path, None, KEYED, "s.xlsx")
    assert column(landed, "cost") == ["1", "2", None]
    errors, hidden_rows, hidden_columns = landed.warnings
    assert "row 5, column 'cost'" in errors
    assert "1 hidden row(s) are read like the others: 4." in hidden_rows
    assert "'cost'" in hidden_columns


def test_a_formula_with_no_stored_value_is_refused_if_its_column_is_used(tmp_path):
    formatted(tmp_path, ["id", "net", "gross"], ["a", 10, "=C3*1.2"])
    with pytest.raises(DataError, match="row 3, column 'gross': the formula has never been computed"):
        land_file(tmp_path, None, KEYED, "s.xlsx")
    net = {"entities": {"Thing": {"source": "s", "key": "id", "fields": ["net"]}}}
    assert rows(land_file(tmp_path, None, net, "s.xlsx")) == [("a", "10")]
