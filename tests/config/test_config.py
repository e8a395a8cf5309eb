import pytest

from packhouse.config import Workspace
from packhouse.errors import ConfigError
from tests.store import CONFIG
from tests.support import make_workspace


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("entities:", "entites:", "line 10: entites: unknown key. Did you mean 'entities'?"),
        ("trust: reviewed", "trust: reviewd", "orders.trust: 'reviewd' is not allowed. Did you mean 'reviewed'?"),
        ("source: customers", "source: customer", "entities.Customer.source: there is no source 'customer'. Did you"),
        ("to: {Customer:", "to: {Custmer:", "relations[0].to: there is no entity type 'Custmer'. Did you mean"),
        ("{Item: [order, line]}", "{Item: order}", "the key of Item has 2 column(s), and this names 1"),
        ("like: ITEM_OF", "like: PLACED_BY", "entities.Item.access.like"),
        ('default: {any: ["roles:support"]}', "default: {}", "access.default: give `any`, `all` or `like`"),
        ('default: {any: ["roles:support"]}', "default: {any: []}", "an empty list makes no rule"),
        ('  default: {any: ["roles:support"]}\n', "", "access.default: this key is required"),
        ('["roles:privacy"]', "[privacy]", "'privacy' is no label: write claim:value"),
        ("clearance:INTERNAL", "clearance:INTERNEL", "Did you mean 'INTERNAL'?"),
        ("restricted: {phone:", "restricted: {id:", "a key is part of the entity's id"),
        ('label: "{name}"', "label: {name}", "entities.Customer.label: this should be text. Put quotes"),
        ("name: store", "timezone: Asia/Shanghi", "Did you mean 'Asia/Shanghai'?"),
        ("name: store", "packs: {hops: 4}", "packs.hops: Input should be less than or equal to 3"),
        ("path: items.csv", 'path: "${NOT_SET}/items.csv"', "sources.items.path: the environment variable NOT_SET"),
        ("name: store", "name: a\nname: b", 'line 2: found duplicate key "name"'),
        ("documents: [handbook]", "documents: [handbok/a.md]", "Did you mean 'handbook'?"),
        ('{any: ["roles:support", "customer:{customer}"]}', "{like: ITEM_OF}", "`like` goes in a circle"),
        ('    access: {any: ["roles:support", "customer:{id}"]}', "    access:", "entities.Customer.access"),
        ('["roles:privacy"]', "[roles: privacy]", "'roles: privacy' is no label: write claim:value with no space"),
        ('["roles:privacy"]', '["roles: privacy"]', "'roles: privacy' is no label"),
        ('["roles:privacy"]', "[“roles:privacy”]", "is no label"),
        ('["roles:privacy"]', '"roles:privacy, roles:audit"', "several labels in one"),
        ('label: "{name}"', "label: name", "entities.Customer.label: every entity would get this very text"),
        ('label: "{name}"', 'label: "{{ name }}"', "one pair of braces"),
        ('label: "{name}"', "fields:", "entities.Customer.fields: this has no value"),
        ('label: "{name}"', 'label："{name}"', "Write a plain colon and a space"),
        ('    label: "{name}"', '\tlabel: "{name}"', "Indent with spaces, not tabs"),
        ("path: items.csv", "path:items.csv", "sources.items.path: write a plain colon and a space"),
        ("path: items.csv", "file: items.csv", "unknown key. Did you mean 'path'?"),
        ("path: items.csv", 'path: "C:\\data.csv"', "Use single quotes"),
        ("path: items.csv", "path: items.csv, decimal: ,", "sources.items.decimal: this has no value"),
        ("{path: items.csv}", "items.csv", "sources.items: this should hold keys and values, such as {path: …}"),
        ("{Item: [order, line]}", "Item.order", "name one entity type and its key column"),
        ("name: store", 'auth: {jwks_url: "https://a:b@c/k", issuer: i, audience: a}', "with no user or password"),
        ("name: store", "traces: {ttl: 9999999999w}", "traces.ttl: '9999999999w' is no duration"),
        ("path: items.csv", "path: items.csv, access: everyone", "sources.items.access: this applies only to `sql`"),
        ("{path: handbook", "{encoding: klingon, path: handbook", "documents.handbook.encoding: unknown encoding"),
        ("{path: handbook", "{key: id, path: handbook", "only to a collection with a `source`"),
        ("name: store", "mask: [emails]", "Did you mean 'email'"),
        ("name: store", "mask: [{pattern: '('}]", "no regular expression"),
        ("name: store", "mask: [{pattern: 'x*'}]", "matches empty text"),
        ("name: store", "summaries: {url: 'http://127.0.0.1/v1'}", "both `url` and `model`"),
        ("path: items.csv", "sql: from orders, access: {any: 'a:{id}'}", "items.access: this belongs to no row"),
        ("name: store", "mask: [{regex: x}]", "Choose from: phone, email, national_id"),
        ("name: store", "timezone: UTC+8", "such as Asia/Shanghai, not an offset"),
        ("name: store", "search: {synonyms: [[refund]]}", "search.synonyms[0]"),
        ("name: store", "terms: {'++': Plus.}", "is no name"),
        ("name: store", "terms: {a: {definition: b, access: {any: ['x:{y}']}}}", "no row"),
        ("name: store", "intents: {mine: {archive: true}}", "give its `phrases`"),
        ("name: store", "glossaries: {g: {source: nope, term: a, definition: b}}", "no source 'nope'"),
        ("name: store", "glossaries: {handbook: {source: items, term: a, definition: b}}", "has this name too"),
        *(
            ("name: store", f"schedules: {{health: '{cron}'}}", "schedules.health")
            for cron in ("hourly", "61 * * * *", "* * * * * *", "0 0 31 2 *")
        ),
    ],
)
def test_a_mistake_is_named_with_its_key_and_the_likely_fix(tmp_path, old, new, said):
    assert old in CONFIG
    with pytest.raises(ConfigError) as error:
        make_workspace(tmp_path, CONFIG.replace(old, new))
    assert said in str(error.value)


def test_under_an_open_default_a_neighbour_of_restricted_rows_must_state_its_rule(tmp_path):
    config = CONFIG.replace('default: {any: ["roles:support"]}', "default: everyone")
    with pytest.raises(ConfigError, match=r"entities\.Item\.access: Item is related to Order"):
        make_workspace(tmp_path, config.replace(", access: {like: ITEM_OF}", ""))


def test_a_variable_is_a_value_and_never_yaml(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP", "a: {b}\naccess: x")
    assert make_workspace(tmp_path, 'name: "${SHOP}"\naccess: {default: everyone}').config.name == "a: {b}\naccess: x"


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    plain = make_workspace(tmp_path, CONFIG).config
    (tmp_path / "packhouse.yml").write_bytes(CONFIG.replace("\n", "\r\n").encode("utf-8-sig"))
    assert Workspace.open(tmp_path).config == plain
