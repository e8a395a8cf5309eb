"""/v1/query gives what SQL gives over the rows that the caller may see, on random data, rules, events and times."""

import random
from datetime import date
from decimal import Decimal

import pytest

from packhouse.serving import query_answer
from tests.reader.query import oracle
from tests.reader.query.oracle import CITIES, COLUMNS, HOPS, Shop, as_json, random_key, random_value
from tests.serving.callers import agent

NUMBERS, TIMES = ("credit", "total", "weight", "rank"), ("since", "placed_at")


def random_path(dice, name, who, among=None):
    """Gives the path, the type that it ends at, and its field."""
    steps, hidden = [], set() if "finance" in who["roles"] else {"referrer", "REFERRED_BY", "~REFERRED_BY"}
    for _ in range(dice.choice([0, 0, 0, 1, 1, 2, 3, 4])):
        steps.append(dice.choice([step for step in HOPS[name] if step not in hidden]))
        name = HOPS[name][steps[-1]][3]
    field = dice.choice([one for one in ("id", "id", *COLUMNS[name]) if one not in hidden and one in (among or [one])])
    return ".".join([*steps, field]), name, field


def random_condition(dice, name, who, outermost=True):
    path, end, field = random_path(dice, name, who)
    if outermost and path.count(".") in (1, 2) and dice.random() < 0.4:
        inner = [random_condition(dice, end, who, outermost=False) for _ in range(dice.randrange(3))]
        return {"field": path.rpartition(".")[0], "op": dice.choice(["some", "none"]), "where": inner}
    if name == "Order" and dice.random() < 0.1:
        return {"field": "total", "op": dice.choice(["<", ">=", "!="]), "value": {"field": "weight"}}

    def value():
        if field == "id":
            return f"{end}:{random_key(dice, end)}"
        return as_json(random_value(dice, field, live=dice.random() < 0.3))

    ops = ["=", "=", "in", "in", "!=", "<", "<=", ">", ">=", "missing", "present"]
    op = dice.choice(ops + ["contains"] * 2 * (field in ("city", "status")))
    if op in ("missing", "present"):
        return {"field": path, "op": op}
    given = [value() for _ in range(4)] if op == "in" else value()[1:4].upper() if op == "contains" else value()
    return {"field": path, "op": op, "value": given}


def random_query(dice, who):
    name = dice.choice(["Order", "Order", "Customer", "Tag"])
    query = {"type": name, "where": [random_condition(dice, name, who) for _ in range(dice.choice([0, 1, 1, 2]))]}

    def paths(count):
        drawn = (random_path(dice, name, who) for _ in range(count))
        periods = ["", ".day", ".month", ".year"]
        return list(dict.fromkeys(path + dice.choice(periods) * (field in TIMES) for path, _, field in drawn))

    def order(names):
        return [dice.choice(["", "-"]) + one for one in names]

    if dice.random() < 0.4:
        return query | {"select": [path for path in paths(3) if path != "id"] or ["id"], "order_by": order(paths(2))}
    measures = [{"name": "m0", "op": "count"}]
    for number in (1, 2):
        op = dice.choice(["count", "count_distinct", "sum", "sum", "avg", "min", "max"])
        path = random_path(dice, name, who, NUMBERS if op in ("sum", "avg") else None)[0]
        measures.append({"name": f"m{number}", "op": op, "field": path})
    if name == "Order" and dice.random() < 0.3:
        measures.append({"name": "m3", "op": "sum", "field": "total", "times": "total"})
    # SQL's average is a double, which may order two close averages differently.
    names = [*(group_by := paths(dice.randrange(3))), *(one["name"] for one in measures if one["op"] != "avg")]
    having = [{"field": "m0", "op": dice.choice([">", "<=", "="]), "value": dice.randrange(1, 4)}]
    query["having"] = having if group_by and dice.random() < 0.3 else []
    return query | {"group_by": group_by, "measures": measures, "order_by": order(dice.sample(names, 1))}


def as_answered(value):
    if isinstance(value, list):
        return list(map(as_answered, value))
    if isinstance(value, float):
        return pytest.approx(Decimal(value), rel=Decimal("1e-12"), abs=Decimal("1e-12"))
    return as_json(value) if isinstance(value, date) else value


def all_pages(client, query):
    answer = client.query(query)
    rows, total = answer.rows, answer.total
    while answer.cursor:
        rows += (answer := client.query(query, cursor=answer.cursor)).rows
    assert len(rows) == total
    return rows


def check(shop, dice, count):
    """Gives how many of the queries had rows."""
    roles = dice.choice([["staff"], ["staff", "finance"], ["finance"], ["buyer"]])
    who = {"roles": roles, "customer": f"c{dice.randrange(8)}", "city": dice.choice(CITIES)}
    moments = ["2024-04-01T00:00:00Z", "2024-04-15T00:00:00Z", dice.choice(shop.states)[0]]
    as_of = dice.choice([None, None, None, *moments])
    client, answered = agent(shop.site, **who), 0
    with shop.database(who, as_of) as database:
        for _ in range(count):
            query = random_query(dice, who)
            rows = all_pages(client, query | {"as_of": as_of, "limit": dice.choice([7, 50, 1000])})
            if "select" in query:
                expected = [
                    [entity, *(values if values != [None] else None for values in lists)]
                    for entity, *lists in oracle.entity_rows(database, query)
                ]
                found = [[row["id"], *(as_list(row[path]) for path in query["select"])] for row in rows]
            else:
                expected, found = oracle.group_rows(database, query), [list(row.values()) for row in rows]
            assert found == as_answered(expected), (query, who, as_of)
            answered += bool(rows)
    return answered


def as_list(value):
    """A path to one gives a value, and a path to many a list."""
    return None if value in (None, [], [None]) else value if isinstance(value, list) else [value]


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_queries_agree_with_sql(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(query_answer, "_ENTITIES_AT_ONCE", 2)  # so that live changes are read in several parts
    dice = random.Random(seed)
    shop = Shop(dice, tmp_path, rules=seed % 2)
    answered = sum(check(shop, dice, 12) for _ in range(8))
    for _ in range(20):
        for _ in range(4):
            shop.send_event()
        answered += check(shop, dice, 10)
    shop.site.build("2024-06-01T00:00:00Z")  # which folds the events in
    answered += sum(check(shop, dice, 12) for _ in range(6))
    assert answered > 200
