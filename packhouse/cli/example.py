"""The bundled example: a small, fictional shop."""

import re
from datetime import UTC, date, datetime
from pathlib import Path

from packhouse import bundled
from packhouse.errors import ConfigError

ANCHOR = "Order:1072"
CLAIMS = {"roles": "support"}
CALLERS = {
    "support": (
        CLAIMS,
        [
            ANCHOR,
            "can I still change the address of order 1072?",
            "top 3 customers by revenue",
            "青松书店的最近三个订单",
        ],
    ),
    "finance": ({"roles": "finance"}, ["Product:POT-02", "has finance booked the return to Kestrel?"]),
    "customer": ({"customer_id": "C02"}, [ANCHOR, "how many orders are there?", "订单1072能改地址吗"]),
    "engineer": ({"roles": "engineer"}, ["Service:AuthService-v1", "what breaks if AuthService-v1 goes down?"]),
}
"""The callers that the demo's explorer offers: each one's claims, and some things to ask."""
_WRITTEN_FOR = date(2025, 6, 30)  # the day that is "today" in the example's own files
_MARKER = ".packhouse-example"


def unpack(root: Path) -> None:
    """Copy the example to `root`, with its dates shifted up to today. An existing copy is left unchanged."""
    if (root / _MARKER).exists():
        return
    if root.exists() and any(root.iterdir()):
        raise ConfigError(f"{root} is not empty. Pass -w with a new folder for the example.")
    shift = datetime.now(UTC).date() - _WRITTEN_FOR
    original = bundled("examples") / "shop"
    for path in original.rglob("*"):
        relative = path.relative_to(original)
        if path.is_file() and not relative.parts[0].startswith("."):
            text = path.read_text(encoding="utf-8")
            moved = re.sub(r"\b20\d\d-\d\d-\d\d", lambda match: str(date.fromisoformat(match[0]) + shift), text)
            (root / relative).parent.mkdir(parents=True, exist_ok=True)
            (root / relative).write_text(moved, encoding="utf-8")
    (root / _MARKER).touch()
