"""A random shop with its history, and the same queries answered by SQL over the rows that a caller may see."""

import copy
import csv
import io
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa

from tests.support import Site, event

ZONE = "America/New_York"
CONFIG = """
embedding: none
timezone: America/New_York
access: {default: {any: ["roles:staff"]}}
sources:
  customers: {path: customers.csv, max_loss: 1}
  orders: {path: orders.csv, max_loss: 1}
  tags: {path: tags.csv, max_loss: 1}
  tagging: {path: tagging.csv, max_loss: 1}
entities:
  Customer:
    source: customers
    key: id
    access: CUSTOMER_RULE
    restricted: {credit: {any: ["roles:finance", "city:{city}"]}, referrer: {any: ["roles:finance"]}}
  Order:
    source: orders
    key: id
    access: ORDER_RULE
    restricted: {weight: {any: ["customer:{customer}"]}}
  Tag: {source: tags, key: id, access: everyone}
relations:
  - {type: PLACED_BY, source: orders, from: {Order: id}, to: {Customer: customer}}
  - {type: REFERRED_BY, source: customers, from: {Customer: id}, to: {Customer: referrer}}
  - {type: TAGGED, source: tagging, from: {Order: order}, to: {Tag: tag}}
"""
# Each rule as packhouse.yml has it, and as a test of a row, the caller's claims and whether its customer is visible.
CUSTOMER_RULES = {
    '{any: ["roles:staff", "customer:{id}"]}': lambda row, who: is_staff(who) or who["customer"] == row["id"],
    '{any: ["roles:staff", "city:{city}"]}': lambda row, who: is_staff(who) or who["city"] == row["city"],
}
ORDER_RULES = {
    '{any: ["roles:staff", "customer:{customer}"]}': lambda row, who, _: (
        is_staff(who) or who["customer"] == row["customer"]
    ),
    "{like: PLACED_BY}": lambda row, who, sees_customer: sees_customer,
}
CITIES = ["Leeds", "York", "北京", "leeds east"]
MONEY, WIDE = pa.decimal128(20, 4), pa.decimal128(36, 10)
COLUMNS = {
    "Customer": {"city": pa.string(), "credit": MONEY, "since": pa.date32(), "referrer": pa.string()},
    "Order": {
        "customer": pa.string(),
        "status": pa.string(),
        "total": MONEY,
        "weight": WIDE,
        "gift": pa.bool_(),
        "placed_at": pa.timestamp("us", "UTC"),
    },
    "Tag": {"rank": pa.int64()},
}
# By type and name: the edges' table, the column of this end and of the other, and the other type.
HOPS = {
    "Customer": {
        "PLACED_BY": ("placed_by", "b", "a", "Order"),
        "REFERRED_BY": ("referred_by", "a", "b", "Customer"),
        "~REFERRED_BY": ("referred_by", "b", "a", "Customer"),
    },
    "Order": {"PLACED_BY": ("placed_by", "a", "b", "Customer"), "TAGGED": ("tagged", "a", "b", "Tag")},
    "Tag": {"TAGGED": ("tagged", "b", "a", "Order")},
}
COUNTS = {"Customer": 8, "Order": 40, "Tag": 5}


def is_staff(who):
    return "staff" in who["roles"]


def random_key(dice, name):
    """Some are past those that the sources have."""
    return f"{name[0].lower()}{dice.randrange(COUNTS[name] + 3)}"


def random_value(dice, field, *, live=False):
    moment = datetime(2023, 12, 30, tzinfo=UTC) + timedelta(hours=dice.randrange(0, 1900, 13), milliseconds=500 * live)
    choices = {
        "city": CITIES,
        "credit": [Decimal(dice.randrange(-300, 900)) / 4],
        "since": [date(2022, 11, 1) + timedelta(days=dice.randrange(0, 120, 9))],
        "referrer": [random_key(dice, "Customer")],
        "customer": [random_key(dice, "Customer")],
        "status": ["new", "paid", "Sent", *["lost", "a", "退货", "paid twice"] * live],
        "total": [Decimal(dice.randrange(-5, 40)) / (1000 if live else 10)],
        "weight": [Decimal(f"{dice.randrange(-2, 9)}2345678901234567.{dice.randrange(3):07}"), Decimal("0.000025")],
        "gift": [True, False],
        "placed_at": [moment],
        "rank": [dice.randrange(4), *[dice.randrange(-9, 9)] * live],
    }
    return dice.choice(choices[field])


def as_json(value):
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat().replace("+00:00", "Z")
    return value.isoformat() if isinstance(value, date) else value


class Shop:
    """Three builds, and then live events. `states` has the rows and tags from each moment on."""

    def __init__(self, dice, root, rules):
        self.dice, self.states, self.last = dice, [], {name: {} for name in COLUMNS}
        self.rows, self.tags = {name: {} for name in COLUMNS}, set()
        self.customer_rule, self.order_rule = list(CUSTOMER_RULES)[rules], list(ORDER_RULES)[rules]
        config = CONFIG.replace("CUSTOMER_RULE", self.customer_rule).replace("ORDER_RULE", self.order_rule)
        self.site, self.sent = Site(root, config), 0
        for name, count in COUNTS.items():
            self.rows[name] = {f"{name[0].lower()}{n}": self._row(name) for n in range(count)}
        self.tags = {(f"o{dice.randrange(40)}", f"t{dice.randrange(5)}") for _ in range(50)}
        self._build("2024-04-01T00:00:00Z")
        for at in ("2024-04-10T00:00:00Z", "2024-04-20T00:00:00Z"):
            for name in COLUMNS:
                for key in dice.sample(sorted(self.rows[name]), COUNTS[name] // 4):
                    self.rows[name][key] = self._row(name)
            del self.rows["Order"][dice.choice(sorted(self.rows["Order"]))]
            self.tags ^= {(f"o{dice.randrange(40)}", f"t{dice.randrange(5)}") for _ in range(8)}
            self._build(at)

    def _row(self, name):
        def value(field):
            return None if field != "customer" and self.dice.random() < 0.15 else random_value(self.dice, field)

        return {field: value(field) for field in COLUMNS[name]}

    def _build(self, at):
        tables = {
            f"{name.lower()}s.csv": [
                ["id", *COLUMNS[name]],
                *([key, *map(as_json, row.values())] for key, row in rows.items()),
            ]
            for name, rows in self.rows.items()
        }
        for file, lines in (tables | {"tagging.csv": [["order", "tag"], *sorted(self.tags)]}).items():
            csv.writer(text := io.StringIO(), lineterminator="\n").writerows(lines)
            self.site.write({file: text.getvalue()})
        self.site.build(at)
        self._remember(at)

    def _remember(self, at):
        self.states.append((at, copy.deepcopy(self.rows), set(self.tags)))
        for name, rows in self.rows.items():
            self.last[name] |= copy.deepcopy(rows)

    def send_event(self):
        dice, self.sent = self.dice, self.sent + 1
        at = as_json(datetime(2024, 5, 1, tzinfo=UTC) + timedelta(hours=self.sent))
        name = dice.choice(["Order", "Order", "Order", "Customer", "Tag"])
        key, rows, kind = random_key(dice, name), self.rows[name], dice.random()
        if kind < 0.25 and name == "Order" and key in rows:
            pair = key, dice.choice(sorted(self.rows["Tag"]))
            acts = {"unlink" if pair in self.tags else "link": {"type": "TAGGED", "to": f"Tag:{pair[1]}"}}
            self.tags ^= {pair}
        elif kind < 0.35 and name == "Order" and key in rows:
            acts = {"delete": True}
            del rows[key]
        else:
            fields = dice.sample(list(COLUMNS[name]), 1) if key in rows else COLUMNS[name]
            values = {field: random_value(dice, field, live=True) for field in fields}
            rows[key] = rows.get(key, {}) | values
            acts = {"set": {f: str(v) if isinstance(v, Decimal) else as_json(v) for f, v in values.items()}}
        [receipt] = self.site.client.application.extensions["packhouse.reader"].submit(
            None, [event(f"e{self.sent}", f"{name}:{key}", at, **acts)]
        )
        assert receipt.status == "applied", (receipt, acts)
        self._remember(at)

    def _sees(self, name, key, who):
        """By the last version, whatever time is asked about."""
        if name == "Tag" or (row := self.last[name].get(key)) is None:
            return name == "Tag"
        if name == "Customer":
            return CUSTOMER_RULES[self.customer_rule](row | {"id": key}, who)
        return ORDER_RULES[self.order_rule](row, who, self._sees("Customer", row["customer"], who))

    def _may_read(self, name, key, field, who):
        last = self.last[name][key]
        if field == "weight":
            return who["customer"] == last["customer"]
        return (
            field not in ("credit", "referrer")
            or "finance" in who["roles"]
            or (field, who["city"]) == ("credit", last["city"])
        )

    def database(self, who, as_of):
        _, rows, tags = [state for state in self.states if as_of is None or state[0] <= as_of][-1]
        database = duckdb.connect(config={"threads": 1})
        # With its optimizer, DuckDB 2.0.1 miscounts some of these nested left joins.
        database.execute(f"set TimeZone = '{ZONE}'; pragma disable_optimizer")
        for name, columns in COLUMNS.items():
            seen = [
                {"id": f"{name}:{key}"} | {f: v for f, v in row.items() if self._may_read(name, key, f, who)}
                for key, row in rows[name].items()
                if self._sees(name, key, who)
            ]
            table = pa.Table.from_pylist(seen, pa.schema({"id": pa.string()} | columns))
            database.from_arrow(table).create(f"t_{name}")
        database.execute("""
            create table placed_by as select id as a, 'Customer:' || customer as b from t_Order;
            create table referred_by as select id as a, 'Customer:' || referrer as b from t_Customer;
        """)
        ends = [[f"Order:{order}" for order, _ in tags], [f"Tag:{tag}" for _, tag in tags]]
        database.from_arrow(pa.table(ends, ["a", "b"])).create("tagged")
        return database


class Joins:
    """The `from` clause for some paths: one left join for each distinct run of relations."""

    def __init__(self, name, prefix="r"):
        self.name, self.prefix, self.aliases, self.sql = name, prefix, {(): f"{prefix}0"}, f"t_{name} as {prefix}0"

    def column(self, path):
        *steps, field = path.split(".")
        period = field if field in ("day", "month", "year") else None
        field, name = steps.pop() if period else field, self.name
        for length, step in enumerate(steps, 1):
            edges, own, other, name = HOPS[name][step]
            if (run := tuple(steps[:length])) not in self.aliases:
                alias = self.aliases[run] = f"{self.prefix}{len(self.aliases)}"
                self.sql += (
                    f" left join (select e.{own} as start, n.* from {edges} e join t_{name} n on n.id = e.{other})"
                    f" as {alias} on {alias}.start = {self.aliases[run[:-1]]}.id"
                )
        self.end, self.end_type = self.aliases[tuple(steps)], name
        layout = {"day": "%Y-%m-%d", "month": "%Y-%m", "year": "%Y"}.get(period)
        return f"strftime({self.end}.{field}, '{layout}')" if layout else f"{self.end}.{field}"


def _literal(value):
    if isinstance(value, list):
        return f"({', '.join(map(_literal, value))})"
    return f"'{value}'" if isinstance(value, str) else f"{value:f}" if isinstance(value, Decimal) else str(value)


def _where(query, row="r0"):
    tests = ["true"]
    for condition in query["where"]:
        joins, op = Joins(query["type"], f"{row}w"), condition["op"]
        if op in ("some", "none"):
            reached = joins.column(f"{condition['field']}.id")
            inner = _where({"type": joins.end_type, "where": condition["where"]}, joins.end)
            matching = f"select {row}w0.id from {joins.sql} where {reached} is not null and {inner}"
            tests.append(f"{row}.id {'not' if op == 'none' else ''} in ({matching})")
            continue
        column, value = joins.column(condition["field"]), condition.get("value")
        value = joins.column(value["field"]) if isinstance(value, dict) else _literal(value)
        special = {"missing": "is null", "present": "is not null", "contains": f"ilike '%' || {value} || '%'"}
        tests.append(
            f"{row}.id in (select {row}w0.id from {joins.sql} where {column} {special.get(op, f'{op} {value}')})"
        )
    return " and ".join(tests)


def _order(names, expression):
    return ", ".join(f"{expression(name)} {'desc' if name[0] == '-' else 'asc'} nulls last" for name in names)


def entity_rows(database, query):
    """Each selected path as a list, in order of the ids that it reaches."""

    def gathered(path, aggregate):
        joins = Joins(query["type"], "s")
        column = joins.column(path)
        values = f"select distinct {joins.end}.id, {column} as v from {joins.sql} where s0.id = r0.id"
        return f"(select {aggregate} from ({values}) where id is not null)"

    lists = ", ".join(f"{gathered(path, 'list(v order by id)')} as c{n}" for n, path in enumerate(query["select"]))
    order = _order(
        [*query["order_by"], "id"], lambda name: gathered(name.lstrip("-"), "max(v)" if name[0] == "-" else "min(v)")
    )
    sql = f"select r0.id, {lists} from t_{query['type']} as r0 where {_where(query)} order by {order}"
    return [list(row.values()) for row in database.sql(sql).to_arrow_table().to_pylist()]


def group_rows(database, query):
    keys = [f"k{n}" for n in range(len(query["group_by"]))]
    parts = []
    for number, measure in enumerate(query["measures"]):
        joins = Joins(query["type"])
        columns = [f"{joins.column(path)} as {key}" for path, key in zip(query["group_by"], keys, strict=True)]
        factor = f" * {joins.column(measure['times'])}" if "times" in measure else ""
        columns += [
            f"{joins.column(measure.get('field', 'id'))}{factor} as v",
            f"{joins.end}.id as reached",
            "r0.id as root",
        ]
        aggregate = "count(distinct v)" if measure["op"] == "count_distinct" else f"{measure['op']}(v)"
        lines = f"select distinct {', '.join(columns)} from {joins.sql} where {_where(query)}"
        parts.append(f"(select {', '.join([*keys, aggregate])} as m{number} from ({lines}) group by all) as p{number}")
    joined = parts[0]
    for number, part in enumerate(parts[1:], 1):
        joined += f" join {part} on " + " and ".join(
            ["true", *(f"p0.{k} is not distinct from p{number}.{k}" for k in keys)]
        )
    names = {path: f"p0.{key}" for path, key in zip(query["group_by"], keys, strict=True)}
    names |= {measure["name"]: measure["name"] for measure in query["measures"]}
    having = " and ".join(["true", *(f"{one['field']} {one['op']} {one['value']}" for one in query["having"])])
    order = _order([*query["order_by"], *query["group_by"]], lambda name: names[name.lstrip("-")]) or "1"
    sql = f"select {', '.join(names.values())} from {joined} where {having} order by {order}"
    return [list(row.values()) for row in database.sql(sql).to_arrow_table().to_pylist()]
