"""Overviews, summaries that warn of exceptions, and cut lists of passages, on one built workspace."""

import re

import pytest

from tests.questions.office import BUILT, FILLER, Office, ids
from tests.support import count_tokens

CONFIG = """
    access: {default: {any: ["roles:staff"]}}
    embedding: none
    sources:
      orders: {path: orders.csv}
      lines: {path: lines.csv}
      products: {path: products.csv, trust: extracted}
    entities:
      Order: {source: orders, key: id, evidence: {documents: [rules/packing]}}
      Line: {source: lines, key: [order_id, line]}
      Product: {source: products, key: sku, label: "{name}"}
    relations:
      - {type: LINE_OF, source: lines, from: {Line: [order_id, line]}, to: {Order: order_id}}
      - {type: OF_PRODUCT, source: lines, from: {Line: [order_id, line]}, to: {Product: sku}}
    documents:
      rules: {path: rules, dated: true}
"""
TOPICS = ["Accounts", "Payment [2]", "C# tools", "退货", *(f"Topic {letter}" for letter in "ABCDEFGHIJKLMNOPQRS")]
LIMITS = " ".join(f"Goods of class {number} cannot be returned after they are opened." for number in range(12))


def terms(topics):
    part = "## {0}\n\n### Rule\n\nThe desk answers about {0} in 3 days. {1}\n\n### Limits\n\nKeep receipts. {2}\n\n"
    return "# Terms\n\n" + "".join(part.format(topic, FILLER * 2, LIMITS) for topic in topics)


FILES = {
    "orders.csv": "id,status\no1,paid\n",
    "lines.csv": "order_id,line,sku\no1,1,p1\no1,2,p2\n",
    "products.csv": "sku,name\np1,Glazed teapot\np2,Burr grinder\n",
    "rules/terms_2022-01-01.md": terms(["Faxes", "Pagers"]),
    "rules/terms_2024-01-01.md": terms(TOPICS),
    "rules/long.md": "# Long\n\n" + "".join(f"## Subject {n}\n\nText {n}.\n\n" for n in range(1, 201)),
    "rules/packing.md": "# Packing\n\n"
    + "".join(f"## Step {n}\n\nWrap each parcel in {n} sheets of tissue.\n\n" for n in range(1, 13)),
}
TERMS = "doc:rules/terms"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return Office.built(tmp_path_factory.mktemp("overviews"), CONFIG, FILES, BUILT)


def text_of(site, identifier, **more):
    text = site.call("expand", id=identifier, format="text", **more).text
    assert site.expand(identifier, **more)["tokens"] == count_tokens(text) <= more.get("budget", 9000)
    return text


def test_an_overview_names_every_main_section_within_400_tokens(site):
    text = text_of(site, TERMS, budget=400)
    assert " | ".join(TOPICS).replace("[", "［") in text
    assert re.search(r"Only \d of 23 parts of the document are shown\n$", text)
    assert ids(site.expand(f"{TERMS}#!overview", budget=9000)) == ids(site.expand(TERMS, budget=9000))[1:]


@pytest.mark.parametrize("name", ["accounts", "Payment ［2]", "Payment [2]", "C# tools", "退货"])
def test_a_section_expands_by_the_name_that_the_overview_gives(site, name):
    rule, limits = site.expand(f"{TERMS}#section:{name}")["fragments"]
    assert rule["data"]["headings"][0].lower() == name.replace("［", "[").lower()
    assert LIMITS in limits["text"]


@pytest.mark.parametrize("budget", [200, 400])
def test_too_many_sections_are_counted_and_the_next_names_can_be_expanded(site, budget):
    following, names = ["doc:rules/long"], []
    while following:
        text = text_of(site, following[0], budget=budget)
        names += re.search(rf"Sections {len(names) + 1} to \d+ of 200: (.*)", text)[1].split(" | ")
        following = re.findall(r"For the next names, expand (\S+)", text)
    assert names == [f"Subject {n}" for n in range(1, 201)]


def test_an_overview_follows_access_rules_and_versions(site):
    assert "(overview): Faxes | Pagers\n" in text_of(site, TERMS, as_of="2023-01-01")
    missing = site.call("expand", id="doc:rules/nope")
    for suffix in ("", "#!overview", "#!overview@2", "#section:Accounts"):
        hidden = site.call("expand", {"roles": "visitor"}, id=TERMS + suffix)
        assert (hidden.status_code, hidden.json) == (404, missing.json)
    for suffix in ("#!overview@24", "#!overview@0", "#section:Faxes", "#section:"):
        assert site.call("expand", id=TERMS + suffix).status_code == 404


def test_a_pack_with_an_overview_replays_exactly(site):
    headers = site.headers(sub="kim", roles="staff")
    asked = site.client.get("/v1/expand", query_string={"id": TERMS, "budget": 400, "format": "text"}, headers=headers)
    replayed = site.client.get(f"/v1/traces/{asked.headers['Packhouse-Trace']}", headers=headers).json
    assert (replayed["text"], replayed["exact"]) == (asked.text, True)


def test_a_summary_that_leaves_out_an_exception_gives_the_id_that_has_it(site):
    section = site.expand(TERMS)["fragments"][1]["text"]
    assert section.startswith("Terms > Accounts (summary of a section): ")
    whole = re.search(r"Exceptions are left out: expand (\S+)", section)[1]
    assert LIMITS in text_of(site, whole)
    rule, limits = site.expand(whole, budget=260)["fragments"]
    assert rule["id"].endswith("!summary") and "Exceptions are left out" not in rule["text"]
    assert LIMITS in text_of(site, re.search(r"Exceptions are left out: expand (\S+)", limits["text"])[1])


def test_an_entitys_cut_list_of_passages_is_stated_and_listed_at_any_budget(site):
    cut = 0
    for budget in range(150, 800, 41):
        pack, text = (
            site.get("Order:o1", {"budget": budget}, roles="staff").json,
            site.text("Order:o1", {"budget": budget}, roles="staff"),
        )
        assert pack["tokens"] == count_tokens(text) <= budget
        shown = sum(name.startswith("doc:") for name in ids(pack))
        listed = {"of": "Order:o1", "relation": "EVIDENCED_BY", "shown": shown, "total": 12} in pack["lists"]
        assert listed == (f"Only {shown} of 12 passages ([1] EVIDENCED_BY) are shown\n" in text) == (shown < 12)
        assert " evidence" not in text
        cut += listed
    assert cut


def test_a_questions_cut_list_of_passages_is_stated(site):
    question = "wrap parcel in sheets of tissue"
    total, pack = len(ids(site.ask(question))), site.ask(question, budget=120)
    text = site.post(question, budget=120, format="text").text
    assert text.endswith(f"Only {len(ids(pack))} of {total} related passages are shown\n")
    assert pack["tokens"] == count_tokens(text) <= 120


def test_a_line_goes_when_the_audience_may_not_have_its_product(site):
    def entities(**query):
        return [name for name in ids(site.get("Order:o1", query, roles="staff").json) if not name.startswith("doc:")]

    assert {"Line:o1|1", "Product:p1"} < set(entities())
    assert entities(audience="outside") == ["Order:o1"]
    assert "Only 0 of 2 Line rows" in site.text("Order:o1", {"audience": "outside"}, roles="staff")
