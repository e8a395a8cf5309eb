"""Gives the example shop a week of history, so that `as_of` has something to show.

The shop's files say when each order was placed, paid, shipped and delivered. From those times, this builds the shop as
it was a week ago, and sends every change since as a live event.
"""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from packhouse.config import Workspace
from packhouse.core import times
from packhouse.errors import PackhouseError
from packhouse.pipeline.runner.build import build
from packhouse.reader import Caller, Reader
from packhouse.serving import api

Row = dict[str, str]
Tables = dict[str, list[Row]]
_STEPS = ("placed", "paid", "shipped", "delivered")
_SHIPMENT_STATUS = {"shipped": "in_transit", "delivered": "delivered"}
_ENTITIES = {
    "orders": ("Order", ["order_id"]),
    "order_lines": ("OrderLine", ["order_id", "line"]),
    "shipments": ("Shipment", ["tracking_no"]),
}
_FEED = {"sub": "shop-feed", "roles": "support", "scope": "events:write events:access"}


def record_last_week(workspace: Workspace) -> None:
    """Publish the shop of a week ago as the first release, and send the week's changes. The files end unchanged."""
    folder = workspace.root / "data"
    today = {name: _read(folder / f"{name}.csv") for name in (*_ENTITIES, "returns", "return_steps")}
    start = f"{datetime.now(UTC) - timedelta(days=7):%Y-%m-%d} 00:00"
    with _replaced_files(folder, _tables_at(today, start)):
        build(workspace, at=times.parse(start, UTC))
    receipts = api.send_events(Reader(workspace.root), Caller(_FEED), list(_events_since(today, start)))
    if refused := [one for one in receipts if one.status != "applied"]:
        raise PackhouseError(f"The example's history was not accepted: {refused[0]}. Try a new folder, with -w.")


def _read(path: Path) -> list[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@contextmanager
def _replaced_files(folder: Path, tables: Tables) -> Iterator[None]:
    originals = {name: (folder / f"{name}.csv").read_bytes() for name in tables}
    try:
        for name, rows in tables.items():
            with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
                writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
                writer.writeheader()
                writer.writerows(rows)
        yield
    finally:
        for name, content in originals.items():
            (folder / f"{name}.csv").write_bytes(content)


def _tables_at(today: Tables, time: str) -> Tables:
    """Work out what the tables held at an earlier time. Their times sort as text."""
    orders = {row["order_id"]: _order_at(row, time) for row in today["orders"] if row["placed_at"] <= time}
    steps = [row for row in today["return_steps"] if row["at"] <= time]
    return {
        "orders": list(orders.values()),
        "order_lines": [row for row in today["order_lines"] if row["order_id"] in orders],
        "shipments": [
            row | {"status": _SHIPMENT_STATUS.get(orders[row["order_id"]]["status"], "assigned")}
            for row in today["shipments"]
            if row["assigned_at"] <= time
        ],
        "returns": [row for row in today["returns"] if row["return_id"] in {step["return_id"] for step in steps}],
        "return_steps": steps,
    }


def _order_at(order: Row, time: str) -> Row:
    later = [step for step in _STEPS if order[f"{step}_at"] > time]
    if not later:
        return order
    status = _STEPS[_STEPS.index(later[0]) - 1]
    return order | {f"{step}_at": "" for step in later} | {"status": status, "changed_at": order[f"{status}_at"]}


def _events_since(today: Tables, start: str) -> Iterator[dict[str, object]]:
    """Yield an event for each order, line or shipment that changed after `start`, oldest first."""
    moments = {order[f"{step}_at"] for order in today["orders"] for step in _STEPS}
    moments |= {shipment["assigned_at"] for shipment in today["shipments"]}
    before = _tables_at(today, start)
    for time in sorted(one for one in moments if one > start):
        after = _tables_at(today, time)
        for table, (type_name, key) in _ENTITIES.items():
            for row in (row for row in after[table] if row not in before[table]):
                entity = f"{type_name}:{'|'.join(row[column] for column in key)}"
                fields = {column: value for column, value in row.items() if value and column not in key}
                yield {"id": f"{entity}@{time}", "entity": entity, "at": f"{time.replace(' ', 'T')}:00Z", "set": fields}
        before = after
