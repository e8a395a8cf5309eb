"""A rule on a source's rows follows them into whatever else is built from those rows."""

import duckdb
import pytest

from packhouse.errors import ConfigError
from packhouse.pipeline.land import land
from packhouse.pipeline.model.resolve_mapping import make_plan
from tests.support import Site, make_workspace

FILES = {
    "orders.csv": """
        id,customer,sku,shop,total,note,paid_at
        1,ann,mug,north,10,Leave it with the zebra,2024-01-01
        2,bo,mug,south,20,Ring the walrus,2024-01-02
        3,bo,pot,south,30,Mind the heron,2024-01-03
        """,
    "lines.csv": "id,order,sku,made_at\na,1,mug,2024-01-01\nb,2,pot,2024-01-01\n",
    "people.csv": "customer,city\nann,Leeds\nbo,York\n",
}
BASE = """
embedding: none
access: {default: everyone}
sources:
  orders: {path: orders.csv}
  lines: {path: lines.csv}
  people: {path: people.csv}
  #sources
entities:
  Order: {source: orders, key: id, access: {any: ["roles:support", "customer:{customer}"]}}
  Line: {source: lines, key: id, access: {like: LINE_OF}}
  Product: {access: everyone}
  Buyer: {access: everyone}
  Shop: {access: everyone}
  #entities
relations:
  - {type: LINE_OF, source: lines, from: {Line: id}, to: {Order: order}}
  #relations
"""


def config(more="", **sections):
    text = BASE + more
    for name, lines in sections.items():
        text = text.replace(f"#{name}", "\n  ".join([lines] if isinstance(lines, str) else lines))
    return text


def plan_of(root, text):
    workspace = make_workspace(root, text, FILES)
    return make_plan(workspace.config, land(workspace))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    text = config(
        "events: {sales: {source: orders, entity: {Buyer: customer}, columns: {sold: paid_at}}}\n"
        "documents:\n  notes: {source: orders, key: id, text: note}\n  big_notes: {source: big, key: id, text: note}\n"
        "glossaries: {words: {source: orders, term: id, definition: note}}\n",
        sources=[
            'big: {sql: "select * from orders where total > 5"}',
            'spent: {sql: "select customer as who, sum(total) as spent from big group by all"}',
            'sold: {sql: "select sku, count(*) as times from orders group by sku", access: everyone}',
        ],
        entities=[
            "Twin: {source: orders, key: id}",
            "Big: {source: big, key: id, fields: [total]}",
            "Spent: {source: spent, key: who}",
            "Sold: {source: sold, key: sku}",
            "Public: {source: big, key: id, fields: [], access: everyone}",
        ],
        relations="- {type: BUYS_AT, source: orders, from: {Buyer: customer}, to: {Shop: shop}}",
    )
    return Site.built(tmp_path_factory.mktemp("rows"), text, FILES, "2024-02-01")


@pytest.mark.parametrize("entity", ["Twin:2", "Big:2", "Spent:bo"])
def test_a_type_on_the_same_rows_is_for_the_same_callers(built, entity):
    callers = [{"customer": "ann"}, {}, {"customer": "bo"}, {"roles": "support"}]
    assert [bool(built.fragments(entity, **claims)) for claims in callers] == [False, False, True, True]


def test_documents_and_terms_of_the_same_rows_are_for_the_same_callers(built):
    assert built.search("walrus", customer="ann") == []
    found = {one["id"].partition("/")[0] for one in built.search("walrus", customer="bo")}
    assert found >= {"doc:notes", "doc:big_notes"}


def test_edges_and_steps_between_open_entities_are_for_the_callers_of_their_rows(built):
    own, others = (built.text("Buyer:bo", customer=name) for name in ("bo", "ann"))
    assert "Shop:south" in own and "sold 2024-01-02" in own
    assert "south" not in others and "sold" not in others and "Left out" not in others


def test_a_stated_rule_stands(built):
    assert built.data("Sold:mug")["times"] == 2
    assert built.fragments("Public:2")


def test_a_row_that_moves_takes_everything_with_it_also_in_history_and_after_a_rollback(site):
    site.edit("orders.csv", "2,bo,", "2,ann,")
    site.build("2024-03-01")
    for _ in ("built", "rolled back"):
        assert site.search("walrus", customer="bo") == []
        assert site.search("walrus", customer="ann")
        assert site.fragments("Big:2", {"as_of": "2024-02-15"}, customer="bo") is None
        site.cli("rollback")


OVER_ORDERS = 'q: {{sql: "{}"}}'.format
ON_QUERY = "Q: {source: q, key: k}"


@pytest.mark.parametrize(
    "sql",
    [
        "select id as k, * from orders order by total limit 2",
        "select id as k, customer as who from (from orders) o",
        "with t as (select customer c, id from orders) select id k, c as who from t",
        "select id as k, customer, city from orders join people using (customer)",
        "select id as k, o.customer as who, p.customer from orders o cross join people p where p.city = 'York'",
        "select id as k, customer, sum(total) over (partition by customer) as spent from orders",
        "select id as k, customer from orders qualify row_number() over (partition by sku order by id) = 1",
        "select id as k, customer from orders where id = 1 union all select id, customer from orders where id = 2",
        "select id as k, sku as customer, customer as who from orders",
    ],
)
def test_the_rule_is_filled_from_the_column_that_holds_the_rows_owner(tmp_path, sql):
    workspace = make_workspace(tmp_path, config(sources=OVER_ORDERS(sql), entities=ON_QUERY), FILES)
    landed = land(workspace)
    (column,) = make_plan(workspace.config, landed).types["Q"].access_columns
    owners = duckdb.execute(f"select k::varchar, {column} from read_parquet(?)", [landed["q"].file]).fetchall()
    assert owners and set(owners) <= {("1", "ann"), ("2", "bo"), ("3", "bo")}


@pytest.mark.parametrize(
    "sql",
    [
        "select id as k, total from orders",
        "select sku as k, max(customer) as customer from orders group by sku",
        "select id as k, upper(customer) as customer from orders",
        "select id as k, coalesce(sku, customer) as customer from orders",
        "select a.id as k, a.customer, b.note from orders a join orders b on b.id = 1",
        "select id as k, customer, lag(note) over (order by id) as other from orders",
        "select id as k, customer, (select max(note) from orders) as other from orders",
        "select id as k, customer, other from orders, lateral (select max(note) as other from orders)",
        "select id as k, customer, other from orders, (select max(note) as other from orders)",
        "select id as k, customer from orders where id = 1 union all select id, sku from orders where id = 2",
        "select id as k, columns('cust.*') from orders",
        "select * from (select id as k, sku as customer, customer from orders)",
    ],
)
def test_a_query_that_loses_or_mixes_the_owners_is_refused(tmp_path, sql):
    with pytest.raises(ConfigError, match=r"rule of entities.Order .* 'customer'.* under `entities.Q.access`"):
        plan_of(tmp_path, config(sources=OVER_ORDERS(sql), entities=ON_QUERY))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (config(entities="Copy: {source: lines, key: id}"), "`like: LINE_OF` holds only for a Line"),
        (config("documents: {skus: {source: lines, key: id, text: sku}}"), "`documents.skus.access`"),
        (config("events: {e: {source: lines, entity: {Product: sku}, columns: {made: made_at}}}"), "`sql` source"),
        (config(relations="- {type: AT, source: orders, from: {Product: sku}, to: {Shop: shop}}"), "relation AT"),
        (config(entities="Sku: {source: orders, key: sku, fields: []}"), "one Sku has rows that differ"),
        (
            config(
                "events: {e: {source: orders, entity: {Case: customer}, columns: {paid: paid_at}}}", entities="Case:"
            ),
            "`entities.Case.access`",
        ),
    ],
)
def test_a_rule_that_cannot_follow_refuses_the_mapping_and_says_what_to_state(tmp_path, text, said):
    with pytest.raises(ConfigError, match=said):
        plan_of(tmp_path, text)


def test_the_rule_of_a_type_on_a_query_holds_for_the_rows_that_the_query_reads(tmp_path):
    text = config(
        sources=OVER_ORDERS("select id, customer as who from orders"), entities="Raw: {source: orders, key: id}"
    )
    text = text.replace("Order: {source: orders", "Order: {source: q").replace("{customer}", "{who}")
    assert plan_of(tmp_path, text).types["Raw"].guard[0].any == ("roles:support", "customer:{customer}")


def test_a_fixed_rule_and_a_collections_row_rule_follow_too(tmp_path):
    secret = config(entities=['Home: {source: people, key: customer, access: {any: "roles:hr"}}', ON_QUERY])
    secret = secret.replace("#sources", OVER_ORDERS("select city as k from people"))
    assert [rule.any for rule in plan_of(tmp_path, secret).types["Q"].guard] == [("roles:hr",)]
    own = 'documents: {d: {source: people, key: customer, text: city, access: {any: "sub:{customer}"}}}'
    plan = plan_of(tmp_path, config(own, entities="Home: {source: people, key: customer}"))
    assert [rule.any for rule in plan.types["Home"].guard] == [("sub:{customer}",)]


def test_nothing_is_added_where_the_default_or_the_ends_imply_the_rule(tmp_path):
    text = config(
        "events: {e: {source: lines, entity: {Order: order}, columns: {made: made_at}}}",
        sources=OVER_ORDERS("select sku as k, count(*) as n from orders group by sku"),
        entities=[
            ON_QUERY,
            "Copy: {source: lines, key: id}",
            'Customer: {source: people, key: customer, access: {any: "customer:{customer}"}}',
        ],
        relations="- {type: BOUGHT, source: orders, from: {Customer: customer}, to: {Product: sku}}",
    )
    plan = plan_of(tmp_path, text.replace("default: everyone", 'default: {any: "roles:support"}'))
    assert [len(plan.types[name].guard) for name in ("Q", "Copy")] == [1, 1]
    assert not any(link.guard for link in (*plan.relations, *plan.steps))


def test_logged_decisions_are_for_those_who_see_their_entity(tmp_path):
    more = "decisions: {refund: {entity: Order, rules: [{when: true, outcome: allowed}]}}\n"
    more += "events: {decided: {source: log, entity: {Order: key}, activity: activity, time: time}}\n"
    log = "log: {journal: decisions}"
    assert not plan_of(tmp_path, config(more, sources=log)).steps[0].guard
    with pytest.raises(ConfigError, match=r"rule of entities\.Order"):
        plan_of(tmp_path, config(more, sources=log, entities="Logged: {source: log, key: [key, time]}"))
