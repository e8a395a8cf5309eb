"""A seeded workspace of any size: skewed degrees, hubs, row-level access, and text in English and Chinese.

There are three edges and about one event for each entity.
"""

from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

SHARES = {"Order": 0.45, "Ticket": 0.349, "Customer": 0.15, "Product": 0.049, "Supplier": 0.001, "Agent": 0.001}
REGIONS = ["north", "south", "east", "west", "华东", "华南", "华北", "西南", "overseas", "islands"]
WORDS = "late parcel refund broken invoice colour size missing 退货 发票 地址 物流 破损 延迟 换货 咨询".split()  # noqa: SIM905
CONFIG = """
embedding: none
access: {default: {any: ["roles:support"]}}
sources:
  orders: {path: orders.csv, decay_per_hour: 0.001}
  lines: {path: lines.csv}
  tickets: {path: tickets.csv}
  customers: {path: customers.csv}
  products: {path: products.csv}
  suppliers: {path: suppliers.csv}
  agents: {path: agents.csv}
entities:
  Order:
    source: orders
    key: id
    updated_at: paid_at
    fields: [status, total, region]
    access: {any: ["roles:support", "region:{region}", "customer:{customer}"]}
  Ticket: {source: tickets, key: id, fields: [subject, priority], access: {like: ABOUT}}
  Customer:
    source: customers
    key: id
    label: "{name}"
    access: {any: ["roles:support", "region:{region}", "customer:{id}"]}
    restricted: {phone: {any: ["roles:privacy"]}}
  Product: {source: products, key: id, label: "{name}", fields: [name, price], access: everyone}
  Supplier: {source: suppliers, key: id, label: "{name}"}
  Agent: {source: agents, key: id, label: "{name}"}
relations:
  - {type: PLACED_BY, source: orders, from: {Order: id}, to: {Customer: customer}}
  - {type: CONTAINS, source: lines, from: {Order: order_id}, to: {Product: product}}
  - {type: ABOUT, source: tickets, from: {Ticket: id}, to: {Order: order_id}}
  - {type: HANDLED_BY, source: tickets, from: {Ticket: id}, to: {Agent: agent}}
  - {type: MADE_BY, source: products, from: {Product: id}, to: {Supplier: supplier}}
events:
  steps: {source: orders, entity: {Order: id}, columns: {paid: paid_at, shipped: shipped_at}}
"""


def sizes(entities: int) -> dict[str, int]:
    return {name: max(2, round(entities * share)) for name, share in SHARES.items()}


def tables(entities: int, seed: int = 1) -> dict[str, pa.Table]:
    dice, size = np.random.default_rng(seed), sizes(entities)

    def skewed(name: str, count: int, power: float) -> np.ndarray:
        return (size[name] * dice.random(count) ** power).astype(np.int64)

    def phrases(count: int, words: int) -> list[str]:
        return [" ".join(row) for row in dice.choice(WORDS, (count, words)).tolist()]

    def numbered(name: str, /, **columns: object) -> pa.Table:
        return pa.table({"id": np.arange(size[name]), **columns})

    orders, tickets, customers, products = (size[name] for name in ("Order", "Ticket", "Customer", "Product"))
    regions, buyers = dice.choice(REGIONS, customers), skewed("Customer", orders, 2)
    paid = np.datetime64("2024-01-01T00:00:00") + dice.integers(0, 365 * 86_400, orders)
    return {
        "orders": numbered(
            "Order",
            customer=buyers,
            region=regions[buyers],
            status=dice.choice(["paid", "shipped", "delivered"], orders),
            total=dice.integers(100, 90_000, orders) / 100,
            paid_at=paid,
            shipped_at=paid + dice.integers(3600, 4 * 86_400, orders),
        ),
        "lines": pa.table(
            {"order_id": dice.integers(0, orders, 4 * orders), "product": skewed("Product", 4 * orders, 4)}
        ),
        "tickets": numbered(
            "Ticket",
            order_id=dice.integers(0, orders, tickets),
            agent=skewed("Agent", tickets, 2),
            subject=phrases(tickets, 5),
            priority=dice.integers(1, 5, tickets),
        ),
        "customers": numbered(
            "Customer",
            name=[f"{'客户' if n % 2 else 'Customer'} {n:x}" for n in range(customers)],
            region=regions,
            phone=[f"555-{n:07}" for n in dice.integers(0, 10**7, customers)],
        ),
        "products": numbered(
            "Product",
            name=phrases(products, 3),
            price=dice.integers(100, 20_000, products) / 100,
            supplier=skewed("Supplier", products, 2),
        ),
        "suppliers": numbered("Supplier", name=phrases(size["Supplier"], 2)),
        "agents": numbered("Agent", name=phrases(size["Agent"], 2)),
    }


def write(root: Path, data: dict[str, pa.Table]) -> None:
    root.mkdir(parents=True, exist_ok=True)
    (root / "packhouse.yml").write_text(CONFIG)
    for name, table in data.items():
        duckdb.from_arrow(table).write_csv(str(root / f"{name}.csv"))


def with_changes(data: dict[str, pa.Table], share: float) -> dict[str, pa.Table]:
    """The same tables with this share of their rows changed: edited values, edges that move, and new tickets."""
    dice, changed = np.random.default_rng(2), dict(data)
    for name, column in (("orders", "total"), ("lines", "product"), ("products", "price"), ("customers", "phone")):
        values = data[name][column].to_numpy(zero_copy_only=False).copy()
        chosen = dice.random(len(values)) < share
        values[chosen] = dice.permutation(values[chosen])
        changed[name] = data[name].set_column(data[name].column_names.index(column), column, pa.array(values))
    tickets = data["tickets"]
    new = tickets.filter(dice.random(len(tickets)) < share)
    changed["tickets"] = pa.concat_tables([tickets, new.set_column(0, "id", [len(tickets) + np.arange(len(new))])])
    return changed
