"""Which entities a question means, and looking entities up by name."""

from functools import cached_property

import pytest
from hypothesis import given
from hypothesis import strategies as st

from packhouse.questions.entity_resolution import resolve_entities
from packhouse.reader import Caller, Reader
from tests.questions.office import Office, ids
from tests.support import event, holds

CONFIG = """
    access: {default: {any: ["roles:staff"]}}
    caller: {Customer: customer_id}
    embedding: none
    sources: {customers: {path: customers.csv}, orders: {path: orders.csv}, products: {path: products.csv}}
    entities:
      Customer:
        source: customers
        key: id
        label: "{name}"
        aliases: ["{codename}"]
        access: {any: ["team:{team}", "customer_id:{id}"]}
        restricted: {phone: {any: ["roles:privacy"]}, codename: {any: ["roles:privacy"]}}
      Order: {source: orders, key: id, time: placed_at, access: {like: PLACED_BY}}
      Product: {source: products, key: id, label: "{name}", access: everyone}
    relations:
      - {type: PLACED_BY, source: orders, from: {Order: id}, to: {Customer: customer}}
    documents:
      rules: {path: rules, access: everyone}
"""
FILES = {
    "customers.csv": """
        id,name,email,phone,codename,city,team
        C01,Fern Street Café Ltd.,hello@fern.example,+44 20 7946 0958,Nightjar,Leeds,red
        C02,Søren Kjærgaard,soren@example.org,,,York,red
        C03,远山茶业有限公司,,,,杭州,red
        C04,王小明,,,,杭州,red
        C05,Nancy Davolio,nancy@example.org,,,Leeds,red
        C06,Nancy Buchanan,,,,York,red
        C07,Robert King,,,,York,red
        C08,Leeds Hardware GmbH,,,,York,red
        C09,Marlowe,,,,York,red
        C10,Nancy Davolia,hidden@example.org,,,Hull,blue
        C11,April Thornquist,,,,York,red
    """,
    "orders.csv": """
        id,customer,status,placed_at
        1072,C05,delivered,2024-01-05
        1073,C05,cancelled,2024-02-05
        1074,C05,delivered,2024-03-05
        #W123,C01,delivered,2024-02-10
        SH-5072,C02,delivered,2024-02-11
    """,
    "products.csv": "id,name\n1,Money\n2,Time\n3,Glazed teapot\n4,Marlowe\n5,Delivered\n6,时间\n7,May\n",
    "rules/refunds.md": "# Refunds\n\nYou get your money back within 14 days of a return. We refund through Klarna.",
}
STAFF = {"roles": "staff", "team": "red"}
PRIVACY = STAFF | {"roles": ["staff", "privacy"]}
NANCY = {"customer_id": "C05"}


class Shop(Office):
    @cached_property
    def reader(self):
        return Reader(self.root)

    def resolve(self, text, claims=STAFF, earlier=(), as_of=None):
        release, caller = self.reader.release(), Caller(claims)
        with release.view(caller, as_of) as view:
            return resolve_entities(release, caller, view, text, earlier)

    def meant(self, text, claims=STAFF, earlier=(), as_of=None):
        """The anchors' ids, then a list of ids for each ambiguous name, then each unresolved text after a `?`."""
        found = self.resolve(text, claims, earlier, as_of)
        unresolved = [f"?{one.text}" for one in found.unresolved]
        return [*(one.id for one in found.anchors), *(one.ids for one in found.ambiguous), *unresolved]

    def look_up(self, name, claims=STAFF, **more):
        return [one["id"] for one in self.call("entities", claims, q=name, **more).json["results"]]

    def start(self, session, claims=STAFF):
        assert self.client.patch(f"/v1/sessions/{session}", json={}, headers=self.headers(**claims)).status_code < 300


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return Shop.built(tmp_path_factory.mktemp("shop"), CONFIG, FILES, "2024-05-01T00:00:00Z")


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("who is Fern Street Cafe", ["Customer:C01"]),
        ("orders of FERN STREET CAFE LIMITED", ["Customer:C01"]),
        ("soren kjaergaard's orders", ["Customer:C02"]),
        ("遠山茶業的訂單", ["Customer:C03"]),
        ("远山的订单", ["Customer:C03"]),
        ("远山茶叶买了什么", ["Customer:C03"]),
        ("小明的订单", ["Customer:C04"]),
        ("what did davolio order", ["Customer:C05"]),
        ("davolio, nancy", ["Customer:C05"]),
        ("orders of nancy buchanna", ["Customer:C06"]),
        ("orders of Nancy Bucanen", ["Customer:C06"]),
        ("king's orders", ["Customer:C07"]),
        ("mail from Nancy@Example.org", ["Customer:C05"]),
        ("how much are the teapots", ["Product:3"]),
        ("order 1072", ["Order:1072"]),
        ("订单1072", ["Order:1072"]),
        ("where is #W123?", ["Order:#W123"]),
        ("track sh5072", ["Order:SH-5072"]),
        ("order 5072", ["Order:SH-5072"]),
        ("客戶5", ["Customer:C05"]),
        ("customer #5", ["Customer:C05"]),
        ("nancy's orders", [["Customer:C05", "Customer:C06"]]),
        ("tell me about Marlowe", [["Customer:C09", "Product:4"]]),
        ("tell me about the customer marlowe", ["Customer:C09"]),
        ("price of the Marlowe product", ["Product:4"]),
        ("can I get my money back", []),
        ("what time do you open", []),
        ("配送时间是多久", []),
        ("orders placed in May or April", []),
        ("customers in Leeds", []),
        ("orders over 1072", []),
        ("orders whose status is 'delivered'", []),
        ("how many orders were delivered", []),
        ("How Many Orders Were Late", []),
        ("how many ordrs were cancled", []),
        ("do you refund through Klarna", []),
        ("I want to order 2 mugs", []),
        ("price of the product time", ["Product:2"]),
        ("how much is Money", ["Product:1"]),
        ('is "time" in stock', ["Product:2"]),
        ("产品时间多少钱", ["Product:6"]),
        ("orders of Zed Quux", ["?Zed Quux"]),
        ("orders of zed quux", ["?zed quux"]),
        ("who is bob", ["?bob"]),
        ("orders for nancy jones", ["?nancy jones"]),
        ("orders for Robert Buchanan", ["?Robert Buchanan"]),
        ("order 9999 and order 1073", ["Order:1073", "?9999"]),
        ("mail from nancy.davolio@other.example", ["?nancy.davolio@other.example"]),
        ("王小刚的订单", ["?王小刚"]),
    ],
)
def test_a_question_means_the_entities_that_a_reader_would_take_it_to(shop, text, meant):
    assert shop.meant(text) == meant


def test_a_near_match_is_noted_and_its_span_is_in_the_text_as_typed(shop):
    text = "ｏｒｄｅｒｓ ½ of Nancy Buchanna?"
    found = shop.resolve(text)
    assert text[slice(*found.anchors[0].span)] == "Nancy Buchanna"
    assert found.notes == ['Read "Nancy Buchanna" as Customer:C06, the only close name.']


def test_a_hidden_entity_does_not_change_which_match_wins(shop):
    everyone = STAFF | {"team": ["red", "blue"]}
    assert [shop.meant("Nancy Davolia", claims) for claims in (STAFF, everyone)] == [["Customer:C05"], ["Customer:C10"]]
    assert shop.meant("Nancy Davolix") == ["Customer:C05"]
    assert shop.meant("Nancy Davolix", everyone) == [["Customer:C05", "Customer:C10"]]
    assert shop.meant("hidden@example.org") == ["?hidden@example.org"]


@pytest.mark.parametrize("text", ["who has (020) 7946-0958", "who is nightjar", "who is Nightjra"])
def test_a_restricted_value_finds_its_entity_only_for_a_caller_who_may_read_it(shop, text):
    assert shop.meant(text, PRIVACY) == ["Customer:C01"]
    assert not shop.resolve(text).anchors


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("where is my order?", ["Customer:C05"]),
        ("what have i bought", ["Customer:C05"]),
        ("我的订单到哪了", ["Customer:C05"]),
        ("show me the price of the teapot", ["Product:3"]),
        ("帮我查一下运费", []),
    ],
)
def test_my_and_me_start_from_the_callers_own_entity(shop, text, meant):
    assert shop.meant(text, NANCY) == meant
    assert "Customer:C05" not in shop.meant(text, {"customer_id": "C99"})


def test_a_policy_question_keeps_its_passage_and_brings_no_product_named_like_its_words(shop):
    found = ids(shop.ask("can I get my money back?", NANCY))
    assert "doc:rules/refunds.md#text" in found
    assert "Product:1" not in found


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("and her city?", ["Customer:C05"]),
        ("它呢", ["Order:1072", "Customer:C05"]),
        ("who placed that order", ["Order:1072"]),
        ("did she buy the teapot", ["Customer:C05", "Product:3"]),
        ("Robert King and his orders", ["Customer:C07"]),
        ("how many orders this month", []),
        ("what about Zed Quux", ["?Zed Quux"]),
    ],
)
def test_a_follow_up_leans_on_the_last_answer_only_where_it_points_back(shop, text, meant):
    assert shop.meant(text, earlier=["Order:1072", "Customer:C05"]) == meant


def test_a_session_says_that_it_followed_up_and_lets_go_after_an_unknown_name(shop):
    shop.start("s")
    shop.ask("who is Robert King", session="s")
    followed = shop.ask("and his city?", session="s")
    assert "Read as a follow-up about Customer:C07." in followed["notes"]
    unknown = shop.ask("what about zed quux?", session="s")
    assert (unknown["anchors"], unknown["unresolved"], unknown["status"]) == ([], ["zed quux"], "insufficient")
    assert shop.ask("and his city?", session="s")["anchors"] == []


def test_the_one_before_steps_through_the_ranking_of_the_last_answer(shop):
    shop.start("t")
    shop.ask("latest delivered order of Nancy Davolio", session="t")
    before = shop.ask("and the one before?", session="t")
    assert (before["anchors"], before["status"]) == (["Order:1072"], "ok")  # 1073 was cancelled
    assert "Read as a follow-up about Order:1072." in before["notes"]
    first = shop.ask("上一个呢", session="t")
    assert (first["anchors"], first["unresolved"], first["status"]) == ([], ["上一个"], "insufficient")
    assert shop.ask("the next one", session="t")["anchors"] == ["Order:1074"]


def test_live_events_and_as_of_apply_to_near_matches(shop, tmp_path):
    own = shop.copy(tmp_path)
    assert own.meant("orders of buchanan") == ["Customer:C06"]
    sent = own.send(
        event("1", "Customer:C06", "2024-06-01", set={"name": "Nancy Oyelaran"}),
        event("2", "Customer:C12", "2024-06-01", set={"name": "Zoë Haddad", "team": "red", "phone": "555 0101 234"}),
        event("3", "Customer:C02", "2024-06-01", set={"email": "sk@example.org"}),
    )
    assert sent == ["applied"] * 3

    def check():
        asked = ["oyelarn", "buchanan", "haddad zoe", "sk@example.org", "soren@example.org", "5550101234"]
        now = [["Customer:C06"], [], ["Customer:C12"], ["Customer:C02"], [], []]
        then = [[], ["Customer:C06"], [], [], ["Customer:C02"], []]
        assert [own.look_up(name) for name in asked] == now
        assert [own.look_up(name, as_of="2024-05-02") for name in asked] == then
        assert own.look_up("5550101234", PRIVACY) == ["Customer:C12"]

    check()
    own.build()  # which folds the events into the stored index
    check()


def test_lookup_ranks_by_closeness_and_takes_ordinary_words_as_names(shop):
    assert shop.call("entities", q="nancy davolio").json["results"] == [
        {"id": "Customer:C05", "label": "Nancy Davolio", "score": 1},
        {"id": "Customer:C06", "label": "Nancy Buchanan", "score": 0.4},
    ]
    assert (shop.look_up("mony"), shop.look_up("leeds")) == (["Product:1"], ["Customer:C08"])
    assert (shop.look_up("marlowe", type="Product"), shop.look_up("5", type="Customer")) == (
        ["Product:4"],
        ["Customer:C05"],
    )
    assert shop.look_up("nancy", limit=1) == ["Customer:C05"]
    printed = shop.cli("lookup", "glazd teapot", "--claim", "roles=staff").stdout
    assert printed == '0.75 Product:3 "Glazed teapot"\n'


@pytest.mark.parametrize(
    ("parameters", "says"),
    [
        ({"q": " "}, "1 to 300"),
        ({"q": "a" * 301}, "1 to 300"),
        ({"q": "a", "limit": 0}, "limit"),
        ({"q": "a", "type": "Client"}, "Customer, Order, Product"),
    ],
)
def test_a_bad_lookup_is_refused_with_its_cause(shop, parameters, says):
    response = shop.call("entities", **parameters)
    assert (response.status_code, says in response.json["detail"]) == (400, True)


PIECES = st.sampled_from(
    ["order", "Nancy", "'s", "远山", "的", "#5", "a@b.cd", "ltd", "that", "½", "e\u0301", "-", "İ"]
)


@given(st.lists(PIECES | st.text(max_size=4), max_size=6), st.sampled_from(["", " "]))
def test_any_text_resolves_to_spans_inside_it(shop, pieces, gap):
    text = gap.join(pieces)
    found = shop.resolve(text, earlier=["Order:1072"])
    assert all(0 <= one.span[0] <= one.span[1] <= len(text) for one in (*found.anchors, *found.ambiguous))
    assert all(text[slice(*one.span)] == one.text != "" for one in found.unresolved)
    assert shop.call("entities", q=text).status_code == (200 if text.strip() else 400)


def test_erasing_a_person_removes_the_sessions_and_memories_of_their_own_token(shop, tmp_path):
    own, robert = shop.copy(tmp_path), {"customer_id": "C07"}
    for claims, word in ((NANCY, "aardvarks"), (robert, "bandicoots")):
        headers = own.headers(**claims)
        own.client.patch("/v1/sessions/own", json={"goal": f"feed the {word}"}, headers=headers)
        own.client.post("/v1/memories", json={"fact": f"keeps {word}", "importance": 9}, headers=headers)
    assert holds(own.state.folder, "aardvarks")
    assert own.cli("erase", "Customer:C05", "--yes").exit_code == 0
    assert not holds(own.state.folder, "aardvarks")
    assert [own.call("sessions/own", claims).status_code for claims in (NANCY, robert)] == [404, 200]
    assert "bandicoots" in own.call("memories", robert).text
