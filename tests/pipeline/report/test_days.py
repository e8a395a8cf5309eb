"""One workspace goes through good and bad days, and the page that each command leaves behind is kept."""

import base64
import json
import shutil
from contextlib import closing
from datetime import UTC
from types import SimpleNamespace

import pypdfium2
import pytest

from packhouse.airflow.tasks import run_task
from packhouse.core import times
from packhouse.pipeline import report
from packhouse.pipeline.check import warnings_of
from packhouse.pipeline.runner.progress import BuildProgress
from packhouse.release import manifest as stored
from tests.airflow.airflows import run
from tests.pipeline.report.pages import data_docs, failing_keys, table, words, written
from tests.serving.browser import browser, needs_chromium
from tests.support import REPOSITORY, Site, holds

pytestmark = pytest.mark.slow  # most of these build several times

CONFIG = """
name: Corner shop
embedding: none
access: {default: {any: ["roles:staff"]}}
sources:
  customers: {path: customers.csv, refresh: cold}
  orders: {path: orders.csv, max_age: 36500d}
  paid_orders: {sql: "select id, total from orders"}
entities:
  Customer: {source: customers, key: id, restricted: {grade: {any: ["roles:privacy"]}}}
  Order: {source: orders, key: id, fields: [total, note]}
relations: [{type: PLACED_BY, source: orders, from: {Order: id}, to: {Customer: customer}}]
events: {steps: {source: orders, entity: {Order: id}, columns: {paid: paid_at, shipped: shipped_at}}}
causes: [{events: steps, cause: paid, effect: shipped, within: 48h, lookback: all, min_trials: 1}]
documents: {notes: {path: notes, refresh: cold, access: {any: ["roles:board"]}}}
policies: [{name: most, value: 35, constrains: Order}, {name: bonus, value: small, access: {any: ["roles:board"]}}]
decisions:
  refund: {entity: Order, rules: [{when: "entity.total <= policy.most", outcome: allowed}], otherwise: blocked}
"""
GRADES = """
source: customers
expectations: [{type: expect_column_values_to_be_in_set, kwargs: {column: grade, value_set: [sanctioned, pariah]}}]
"""


def orders(count, *, spoiled=False):
    """When spoiled, orders 1 to 7 have an unknown customer, 8 to 10 have none, and 1 to 30 have no note."""
    lines = ["id,customer,total,note,paid_at,shipped_at"]
    for n in range(1, count + 1):
        customer = "ann" if not spoiled or n > 10 else "ghost" if n <= 7 else ""
        note, day = "" if spoiled and n <= 30 else "fine", 2 if n <= 30 else 9
        lines.append(f"{n},{customer},{n},{note},2024-01-01 09:00,2024-01-0{day} 09:00")
    return {"orders.csv": "\n".join(lines) + "\n"}


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    files = {"customers.csv": "id,name,grade\nann,Ann,sanctioned\n", "notes/plan.md": "# Plan\nWe stay small.\n"}
    site = Site(tmp_path_factory.mktemp("days"), CONFIG, {**files, **orders(40), "expectations/grades.yml": GRADES})
    found = SimpleNamespace(site=site)
    site.build("2024-02-01")
    site.write(orders(50, spoiled=True))
    site.build("2024-02-02")
    found.spoiled = written(site)

    site.write({**orders(60, spoiled=True), "notes/plan.md": "# Plan\nWe buy Zebra Ltd.\n"})
    site.edit("customers.csv", "Ann,sanctioned", "Anna,pariah")
    site.edit("packhouse.yml", "value: 35", "value: 37")
    site.edit("packhouse.yml", "value: small", "value: enormous")
    site.build("2024-02-03")
    found.waiting, found.while_waiting = written(site), site.copy(tmp_path_factory.mktemp("waiting"))

    site.write(orders(5, spoiled=True))
    found.refusal, found.refused = site.cli("build").stderr, written(site)
    found.sent = shutil.copy(site.state.reports / "index.html", tmp_path_factory.mktemp("sent") / "report.html")
    site.write(orders(60, spoiled=True))
    assert not site.build().published
    found.mended = written(site)

    site.edit("packhouse.yml", "entities:", "entitys:")
    assert site.cli("build").exit_code != 0
    found.misspelt = written(site)
    site.json("rollback", "r000001")
    found.rolled_back = written(site)
    site.edit("packhouse.yml", "entitys:", "entities:")
    site.json("rollback", "latest")
    site.json("erase", "Order:60", "--yes")
    found.erased = written(site)
    return found


def test_unknown_and_blank_references_lead_to_their_rows(days):
    said = words(days.spoiled, "checks")
    assert "Some rows name an entity that does not exist, or none." in said and "10 Order entities" in said
    assert "the column customer of orders (orders.csv) names one that does not exist in 7 row(s), and none in 3" in said
    rows = [row for row in failing_keys(days.spoiled) if row["suite"] == "references"]
    assert [(row["key"], row["source"], row["column"]) for row in rows[:7]] == [
        (f"Order:{n}", "orders", "customer") for n in range(1, 8)
    ]
    assert {row["key"] for row in rows[7:]} == {"Order:8", "Order:9", "Order:10"}


def test_a_warning_of_blanks_stays_while_they_do(days):
    assert "note is empty in 30 of 50 Order entities, and was in 0% before" in words(days.spoiled, "attention")
    assert "note is empty in 30 of 60 Order entities, and was in 0% before" in words(days.waiting, "attention")
    assert len([row for row in failing_keys(days.waiting) if row["column"] == "note"]) == 30


def test_blank_references_alone_warn_and_accepted_blanks_do_not(days, tmp_path):
    site = days.while_waiting.copy(tmp_path)
    site.edit("packhouse.yml", "embedding: none", "embedding: none\nquality: {accept_empty: [Order.nte]}")
    assert "Did you mean 'Order.note'?" in site.cli("build").stderr
    site.edit("packhouse.yml", "Order.nte", "Order.note")
    site.edit("orders.csv", "ghost", "ann")
    site.build(through="check", run="kept")
    (warning,) = warnings_of(stored.read(site.state.candidate / "progress.json", BuildProgress).findings.results)
    assert "3 Order entities" in warning and "names none in 3 row(s)" in warning


def test_rows_nulls_and_weights_are_charted_with_dates_values_and_intervals(days):
    def points(section):
        return [title.get_text() for title in days.waiting.select(f"#{section} figure")[0].select("circle title")]

    dates = [f"2024-02-0{day} 00:00 UTC" for day in (1, 2, 3)]
    assert points("rows") == [f"{date}: {rows}" for date, rows in zip(dates, (40, 50, 60), strict=True)]
    assert points("nulls") == [f"{date}: {rate}" for date, rate in zip(dates, ("0%", "60%", "50%"), strict=True)]
    assert points("causes")[::2] == [f"{dates[0]}: 0.75 (0.60–0.86)", f"{dates[2]}: 0.50 (0.38–0.62)"]
    assert days.waiting.select("#causes .band")
    assert "The same in each recent build: customers, notes." in words(days.waiting, "rows")


def test_each_source_has_a_row_and_only_a_timed_one_is_within_an_sla(days):
    rows = {row[0]: row[1:4] for row in table(days.waiting, "freshness .cards")}
    assert rows == {
        "customers": ["not timed", "2024-02-01 00:00 UTC", "1"],
        "orders": ["within SLA until 2123-12-16 09:00 UTC", "2024-01-09 09:00 UTC", "60"],
        "paid_orders": ["not timed", "2024-02-03 00:00 UTC", "60"],
        "notes documents": ["not timed", "2024-02-01 00:00 UTC", "1"],
    }
    assert "1 of 4 timed Within SLA until 2123-12-16 09:00 UTC" in words(days.waiting, "fresh")
    assert not days.waiting.select("#fresh .good, #freshness .good")


def test_a_breach_is_counted_as_a_failure_by_the_page_and_by_check(days, tmp_path):
    site = days.while_waiting.copy(tmp_path)
    site.edit("packhouse.yml", "36500d", "1d")
    passed, _, ran = site.cli("check").stdout.splitlines()[-1].split()[2:5]
    soup = written(site)
    assert int(ran) - int(passed) == 3  # the two warnings, and the breach
    assert f"1 failing, 2 warnings {passed} of {ran} checks pass" in words(soup, "health") and "Stale" in words(
        soup, "fresh"
    )
    assert table(soup, "freshness")[0][:2] == ["orders", "stale since 2024-01-10 09:00 UTC"]
    assert "Status: Failed" in data_docs(soup)["live.html"]
    assert "SLAs checked" in words(soup, "health")
    on_failure = {row[2]: row[3] for row in table(soup, "checks")}
    assert [on_failure[name] for name in ("freshness", "release", "edges")] == ["alerts", "alerts", "stops a build"]
    site.edit("packhouse.yml", "entities:", "entitys:")
    report.write(site.root)
    assert "1 failing, 2 warnings" in words(written(site), "health")
    assert "orders: it has been past its freshness SLA since 2024-01-10 09:00" in words(written(site), "attention")
    site.edit("packhouse.yml", "entitys:", "entities:")
    site.edit("packhouse.yml", "max_age: 1d", "max_age: 36500d")
    report.write(site.root)
    assert "live.html" not in data_docs(written(site)) and "failing" not in words(written(site), "health")


def test_a_waiting_change_shows_its_values_and_flips_and_nothing_restricted(days):
    said = words(days.waiting, "review")
    assert 'name: "Ann" -> "Anna"' in said and "grade: *** -> ***" in said and "value: 35 -> 37" in said
    assert "refund: blocked -> allowed for 2 of 60: Order:36, Order:37" in words(days.waiting, "flips")
    assert "doc:notes/plan.md changed" in said
    for secret in ("sanctioned", "pariah", "Zebra", "enormous"):
        assert not holds(days.while_waiting.state.reports, secret)


def test_a_refusal_names_the_file_and_the_rows_and_says_to_export_again_once(days):
    for said in (days.refusal, words(days.refused, "stopped")):
        assert "55 are gone from orders (orders.csv)" in said and "(55 from paid_orders)" in said
        assert said.count("--allow-loss") == 1 and said.index("export it again") < said.index("--allow-loss")
    assert "Failed in the refused build: A source has lost too many rows." in words(days.refused, "checks")
    assert "55 of type Order:" in words(days.refused, "checks")
    lost = {row["key"] for row in failing_keys(days.refused) if row["suite"] == "sources"}
    assert lost == {f"Order:{n}" for n in range(6, 61)}


def test_the_data_docs_agree_with_the_page(days):
    refused, mended = data_docs(days.refused)["data.html"], data_docs(days.mended)["data.html"]
    assert "Status: Failed" in refused and "No source has suddenly lost its rows. Fails for orders." in refused
    assert "Status: Succeeded" in mended and "Only warns for orders." in mended
    assert "customers: expect_column_values_to_be_in_set(grade)" in data_docs(days.spoiled)["data.html"]


def test_a_misspelt_key_is_a_failed_build(days):
    assert "Failed" in words(days.misspelt, "last") and "entitys" in words(days.misspelt, "stopped")
    assert days.misspelt.title.get_text() == "Corner shop: Packhouse report"
    assert "Agents still get release r000003" in words(days.misspelt, "stopped")


@pytest.mark.parametrize(
    ("options", "said"),
    [(["--at", "2020-01-01"], "must advance"), (["--at", "soon"], "--at"), (["--allow-loss", "x"], "no source")],
)
def test_any_failure_before_the_stages_is_a_failed_build(days, tmp_path, options, said):
    site = days.while_waiting.copy(tmp_path)
    assert site.cli("build", *options).exit_code != 0
    assert said in words(written(site), "stopped")


def test_after_a_rollback_the_page_is_of_the_release_that_is_live(days):
    soup = days.rolled_back
    assert "r000001" in words(soup, "live") and "Healthy" in words(soup, "health")
    assert "Rolled back" in words(soup, "fresh") and "Warning" not in words(soup, "attention")
    assert "from r000003 to r000001" in words(soup, "changes")
    assert ["entity", "Order", "–", "30", "20"] in table(soup, "changes")
    assert {row[0]: row[3] for row in table(soup, "freshness .cards")}["orders"] == "40"


def test_after_an_erasure_the_page_counts_what_went(days):
    assert "from r000003 to r000004" in words(days.erased, "changes")
    assert table(days.erased, "changes") == [
        ["entity", "Order", "–", "–", "1"],
        ["edge", "PLACED_BY", "–", "–", "1"],
        ["event", "Order", "–", "–", "2"],
    ]
    assert not holds(days.site.state.reports, "Order:60")


def test_a_rollback_that_compiles_shows_its_changes_and_the_rows_that_it_keeps(store):
    cheap = "{type: expect_column_values_to_be_between, kwargs: {column: total, max_value: 40}, severity: warning}"
    store.write({"expectations/totals.yml": f"source: orders\nexpectations: [{cheap}]"})
    store.edit("orders.csv", "5,cy,new,50", "5,nobody,,51")
    store.edit("orders.csv", "4,bo,new,40", "4,bo,new,41")
    assert store.build().warnings
    printed, soup = store.cli("rollback").stdout, written(store)
    assert "r000003" in words(soup, "live") and "except for some rows" in words(soup, "live")
    for said in (printed, words(soup, "kept")):
        assert "Not rolled back: 1 entity." in said and "Order:5" in said and "Order:4" not in said
    assert {(row["suite"], row["key"]) for row in failing_keys(soup)} == {
        ("references", "Order:5"),
        ("expectations/totals.yml", "Order:5"),
    }
    assert "Order.status 20%, was 0%" in words(soup, "nulls")
    assert table(soup, "changes") == [["entity", "Order", "–", "1", "–"], ["edge", "PLACED_BY", "1", "–", "1"]]
    assert "Warning: Rows that keep today's values failed this check" in store.cli("check").stdout

    store.edit("orders.csv", "5,nobody,,51", "5,nobody,,52")
    assert store.build().changes["entity changed"] == 2  # since the rollback. Since the last build, it is 1
    assert table(written(store), "changes")[0] == ["entity", "Order", "–", "2", "–"]


def test_airflows_tasks_write_the_report(store):
    tasks = ("land", "model", "check", "compile", "verify", "publish")
    store.edit("orders.csv", "5,cy", "5,nobody")
    assert run(store, *tasks, "health") == ["done"] * 7
    soup = written(store)
    assert [row[1:3] for row in table(soup, "builds")] == [["published", "r000002"], ["published", "r000001"]]
    assert "Order:5 → Customer:nobody" in words(soup, "attention") and "Holds until" in words(soup, "fresh")
    assert data_docs(soup).keys() == {"data.html", "packs.html", "live.html"}
    store.edit("packhouse.yml", "entities:", "entitys:")
    assert run_task(store.root, "land").status == "final"
    assert "entitys" in words(written(store), "stopped")


def test_a_damaged_pointer_is_reported_and_so_is_its_recovery(store):
    store.state.pointer.write_text("{")
    assert store.cli("build").exit_code != 0
    assert "Unknown" in words(written(store), "live") and "packhouse recover" in words(written(store), "stopped")
    assert store.cli("recover").exit_code == 0
    assert "r000001" in words(written(store), "live")


OUTSIDE = """[...document.querySelectorAll('main *')].filter(element => {
    const box = element.getBoundingClientRect(), frame = element.closest('section, .tile, main').getBoundingClientRect()
    return box.width && (box.right > Math.min(frame.right, innerWidth) + 1 || box.left < frame.left - 1)
}).map(element => element.outerHTML.slice(0, 80))"""


@needs_chromium
def test_in_chromium_one_sent_file_is_whole_on_a_phone_in_the_dark_and_on_paper(days, tmp_path):
    def brightness(selector, style):
        colour = shown.run(f"getComputedStyle(document.querySelector('{selector}')).{style}")
        return sum(map(int, colour[4:-1].split(","))) / 3

    with browser(days.sent.as_uri(), tmp_path) as shown:
        for link in shown.run("[...document.links].map(link => link.getAttribute('href').slice(0, 40))"):
            assert link.startswith("data:") or shown.run(f"!!document.querySelector('{link}')")
        paper = base64.b64decode(shown._call("Page.printToPDF", preferCSSPageSize=True)["data"])
        shown.run("document.querySelectorAll('details').forEach(one => one.open = true)")
        for width, media in ((1280, "screen"), (390, "screen"), (703, "print")):  # A4, less its margins
            shown._call("Emulation.setEmulatedMedia", media=media)
            shown._call(
                "Emulation.setDeviceMetricsOverride", width=width, height=800, deviceScaleFactor=1, mobile=False
            )
            assert shown.run(OUTSIDE) == []
        assert shown.run("getComputedStyle(document.querySelector('.bar .facts')).printColorAdjust") == "exact"
        dark = [{"name": "prefers-color-scheme", "value": "dark"}]
        shown._call("Emulation.setEmulatedMedia", media="screen", features=dark)
        assert brightness("#graph", "backgroundColor") < 60 and brightness("#picture text", "fill") > 200
    with closing(pypdfium2.PdfDocument(paper)) as printed:
        text = " ".join(" ".join(page.get_textpage().get_text_bounded() for page in printed).split())
    assert "within SLA until" in text and "Every row has a key." in text and "value: 35 -> 37" in text


def test_the_log_and_the_release_that_0_2_0_stored_still_open(tmp_path):
    site = Site.unpacked(REPOSITORY / "tests/project/stored/format-1.tar.xz", tmp_path)
    result = {"suite": "keys", "description": "Keys hold.", "stops": True, "problems": ["Bad."], "keys": ["A:1"]}
    at = times.parse("2025-01-01", UTC)
    build = {"at": at, "seconds": 2.0, "status": "refused", "error": "No.", "warnings": [], "release": "r000004"}
    log = {"builds": [build | {"results": [result | {"rows": 1}], "approvals": []}], "points": [[at, {"warm": 0.5}]]}
    site.write({".packhouse/reports/runs.json": json.dumps(log | {"checkup": None})})
    site.json("report")
    soup = written(site)
    assert "r000004" in words(soup, "live") and "Refused 2025-01-01" in words(soup, "last")
    assert "This does not hold: Keys hold. Bad. A:1" in words(soup, "checks") and "50%" in words(soup, "freshness")
