from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st

from packhouse.pipeline.report import chart_layout, trend_chart
from packhouse.pipeline.report.release_profile import Link, Profile, Reading
from tests.pipeline.report.pages import failing_keys, words
from tests.serving.browser import browser, needs_chromium
from tests.support import Site, holds

MARKUP = "<img src=x onerror=alert(1)></li><b id=injected>"
FORMULA = "=HYPERLINK(1)"
OWN_SUITE = """
    source: customers
    expectations: [{type: expect_column_values_to_not_be_null, kwargs: {column: phone}, severity: warning}]
"""


def page(site):
    return Path(site.cli("report").stdout.splitlines()[-1])


def parsed(site):
    return BeautifulSoup(page(site).read_text(), "lxml")


@pytest.fixture(scope="module")
def refused(built_store, tmp_path_factory):
    site = built_store.copy(tmp_path_factory.mktemp("refused"))
    site.write({"expectations/phones.yml": OWN_SUITE})
    site.edit("customers.csv", "cy,Cy", f"{FORMULA},F,\nzed,Z,\n{MARKUP},A,1\n{MARKUP},B,1\ncy,Cy")
    assert site.cli("build").exit_code == 1
    return site


@needs_chromium
def test_in_chromium_the_page_says_why_a_build_was_refused_and_data_stays_text(refused, tmp_path):
    with browser(page(refused).as_uri(), tmp_path) as shown:
        soup = BeautifulSoup(shown.run("document.documentElement.outerHTML"), "lxml")
    assert "r000001" in words(soup, "live") and "12 entities, 9 edges" in words(soup, "live")
    assert "Healthy" in words(soup, "health") and "Refused" in words(soup, "last")
    assert f"Customer:{MARKUP}" in words(soup, "stopped") and "Add a column" in words(soup, "stopped")
    assert not soup.select("img, script, link, iframe, [src], #injected")
    assert {text.get_text() for text in soup.select("#picture text")} >= {"Order", "PLACED_BY 5", "ITEM_OF 4"}


def test_the_csv_holds_the_failing_keys_as_text(refused):
    keys = [row["key"] for row in failing_keys(parsed(refused))]
    assert keys == [f"Customer:{MARKUP}", f"'{FORMULA}", "zed", "cy"]


def test_the_data_docs_are_those_of_great_expectations_and_hold_no_row(refused):
    docs = (page(refused).parent / "data-docs/data.html").read_text()
    assert "Great Expectations Version" in docs and "No key is repeated" in docs and "default-src 'none'" in docs
    assert "onerror=alert" not in docs and "zed" not in docs.split()


def test_what_was_not_measured_is_no_data(refused):
    soup = parsed(refused)
    assert "Not timed" in words(soup, "fresh")
    for name in ("causes", "retrieval", "usage"):
        assert "No data" in words(soup, name) and "%" not in words(soup, name)


def test_an_erased_id_leaves_the_report_and_does_not_come_back(refused, tmp_path):
    site = refused.copy(tmp_path)
    reports = site.root / ".packhouse/reports"
    assert holds(reports, "onerror")
    site.json("erase", f"Customer:{MARKUP}", "--yes")
    assert not holds(reports, "onerror")
    site.edit("customers.csv", "A,1", "A,")
    assert site.build().published
    assert not holds(reports, "onerror") and holds(reports, FORMULA)


def test_a_key_from_a_restricted_column_is_hidden(store):
    store.edit("packhouse.yml", "fields: [status, total]", 'restricted: {customer: {any: ["roles:privacy"]}}')
    store.edit("orders.csv", "5,cy", "5,whistleblower")
    store.edit("items.csv", "2,1,", "77,1,")
    warnings = store.build().warnings
    assert "such as ***" in next(one for one in warnings if "PLACED_BY" in one)
    assert "such as Item:77|1 → Order:77" in next(one for one in warnings if "ITEM_OF" in one)
    assert holds(page(store).parent, "Order:***") and not holds(page(store).parent, "whistleblower")


def test_a_source_that_cannot_be_read_is_reported_before_anything_is_live(tmp_path):
    site = Site(tmp_path, "access: {default: everyone}\nsources: {orders: {path: gone.csv}}")
    result = site.cli("build")
    assert result.exit_code != 0 and str(page(site)) in result.stderr
    soup = parsed(site)
    assert "gone.csv" in words(soup, "stopped") and "Nothing is published" in words(soup, "live")


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=20))
def test_every_type_is_drawn_inside_the_picture_and_clear_of_the_others(pairs):
    types = {"类" * number + "T": 1 for number in range(12)}
    links = [Link("R", list(types)[start], list(types)[end], 1) for start, end in pairs]
    picture = chart_layout.lay_out_graph(Profile(types, links))
    assert len(picture.boxes) == 12 and len(picture.arrows) == len(links)
    for box in picture.boxes:
        assert box.width / 2 <= box.x <= picture.width - box.width / 2 and 0 < box.y < picture.height
        beside = [other for other in picture.boxes if other.y == box.y and other is not box]
        assert all(abs(other.x - box.x) > (other.width + box.width) / 2 for other in beside)


@given(
    st.lists(st.tuples(st.integers(0, 10**15), st.floats(0, 1e10)), min_size=1), st.sampled_from(["count", "percent"])
)
def test_every_reading_is_drawn_inside_its_chart(readings, unit):
    chart = trend_chart.lay_out_trend([Reading(*one) for one in readings], unit)
    assert len(chart.points) == len(readings) and chart.points[-1].x == trend_chart.RIGHT
    assert all(one.x >= trend_chart.LEFT and trend_chart.TOP <= one.y <= trend_chart.BOTTOM for one in chart.points)
