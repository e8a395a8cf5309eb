"""The example shop with the default model, and public documents by keywords alone."""

import re
import shutil

import pytest

from packhouse.cli import example
from tests.questions.office import Office, ids
from tests.support import DATA, SUPPORT, needs_data


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    site = Office(tmp_path_factory.mktemp("shop"))
    example.unpack(site.root)
    site.build()
    return site


def test_a_colloquial_question_finds_its_clause_and_not_invoicing(shop):
    pack = shop.ask("能改地址吗", SUPPORT)
    assert ids(pack)[0] == "doc:policies/售后服务规则.md#第一条"
    assert not [found for found in pack["fragments"] if "发票" in found["text"]]


@pytest.mark.parametrize("query", ["refund policy", "ＲＥＦＵＮＤ　ｐｏｌｉｃｙ"])
def test_a_title_puts_its_document_first(shop, query):
    assert shop.found(query, SUPPORT)[0]["document"] == "refund-policy.md"
    assert shop.ask(query, SUPPORT)["fragments"][0]["source"] == "policies/refund-policy.md"


@pytest.mark.parametrize("budget", [None, 600])
@pytest.mark.parametrize(
    ("supplier", "entity", "term"),
    [
        ("Kestrel", "Return:RT-302", "S3.md#1-payment-term"),
        ("Alder Ceramics", "Return:RT-301", "S1.md#1-payment-term"),
        ("远山茶业", "Return:RT-303", "S2.md#第一条"),
    ],
)
def test_one_pack_has_the_return_its_timeline_and_the_payment_term(shop, supplier, entity, term, budget):
    found = ids(shop.ask(f"has finance booked last month's return to {supplier}?", SUPPORT, budget=budget))
    assert {entity, f"timeline:return_log/{entity}", f"doc:contracts/{term}"} <= set(found)
    assert all(name.startswith(f"doc:contracts/{term[:2]}") for name in found if name.startswith("doc:contracts"))


def test_a_rate_expands_to_the_pack_that_it_applies_to(shop):
    rate = next(name for name in shop.fragments(example.ANCHOR, **SUPPORT) if name.startswith("causes:"))
    assert shop.expand(rate, SUPPORT)["anchors"] == [example.ANCHOR]


@pytest.mark.parametrize("query", ["C++", "causes/solutions", "tb-", '"', "a:b OR *", "🎉", "how do I bake bread?"])
def test_odd_text_is_searched_and_found_wanting(shop, query):
    pack = shop.ask(query, SUPPORT)
    assert (pack["status"], pack["fragments"]) == ("insufficient", [])


def by_keywords(root, collection):
    return Office(root, f"access: {{default: everyone}}\nembedding: none\ndocuments: {{all: {collection}}}")


@needs_data("china-laws")
def test_the_laws_answer_with_the_article_in_force(tmp_path):
    laws = by_keywords(tmp_path, f"{{path: '{DATA / 'china-laws'}', dated: true, exclude: [SOURCE.md]}}")
    laws.build()
    assert ids(laws.ask("七天无理由退货"))[0] == "doc:all/消费者权益保护法#第二十五条"
    now, then = (laws.post("股东出资期限 五年内缴足", format="text", as_of=day).text for day in (None, "2020-01-01"))
    assert ("五年内缴足。" in now, "公司成立之日起五年内缴足" in then) == (True, False)


@needs_data("github-site-policy")
def test_a_removed_clause_is_gone_today_and_found_as_of_then(tmp_path):
    site, texts = by_keywords(tmp_path, "{path: policies}"), []
    for day in ("2023-06-02", "2026-03-23"):
        shutil.rmtree(tmp_path / "policies", ignore_errors=True)
        shutil.copytree(DATA / "github-site-policy" / day, tmp_path / "policies", copy_function=shutil.copyfile)
        texts.append("\n".join(path.read_text("utf-8") for path in sorted((tmp_path / "policies").rglob("*.md"))))
        site.build(f"{day}T00:00:00Z")
    removed = [line for line in re.findall(r"(?m)^[A-Z][\w ,.]{120,400}\.$", texts[0]) if line not in texts[1]]
    assert len(removed) >= 20
    for clause in removed[:: len(removed) // 20]:
        assert clause not in site.post(clause, format="text").text
        assert clause in site.post(clause, format="text", as_of="2024-06-01").text
