"""What the pointer remembers of the sources' columns: which are accepted, and which wait for approval."""

from collections.abc import Mapping

from msgspec.structs import replace

from packhouse.land import Landed, new_columns
from packhouse.release.manifest import Arrival, Pointer, Waiting
from packhouse.workspace.config import Config


def with_columns(config: Config, arrivals: Mapping[str, Arrival], landed: Mapping[str, Landed]) -> dict[str, Arrival]:
    return dict(arrivals) | {
        name: replace(arrivals[name], columns=source.columns, accepted=new_columns.accepted_from_now(config, source))
        for name, source in landed.items()
    }


def waiting(config: Config, base: Pointer | None, landed: Mapping[str, Landed], clock: int) -> dict[str, Waiting]:
    found = {}
    for source, column, _ in new_columns.waiting(config, landed):
        name, content = new_columns.waiting_name(source.name, column), new_columns.fingerprint(source, column)
        earlier = base.waiting.get(name) if base else None
        found[name] = earlier if earlier and earlier.digest == content else Waiting(content, clock, {"column added": 1})
    return found


def any_approved(base: Pointer) -> bool:
    return any(one.approved_at for name, one in base.waiting.items() if name.startswith(new_columns.COLUMN))
