"""Parse an event as it was sent, and validate it against the mapping."""

import re
from datetime import date
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any

import msgspec

from packhouse.core import ids, times
from packhouse.core.decimal_json import Record, encode
from packhouse.core.json_limits import check_json
from packhouse.errors import RequestError, suggest
from packhouse.reader.live.history_types import Edge, LiveChange
from packhouse.release.plan import Kind, Plan, TypePlan

LONGEST_NAME = 1000
"""In characters, of any name in an event. Of its id, in bytes too, since PostgreSQL cannot index a much longer one."""
Id = Annotated[str, msgspec.Meta(min_length=1, max_length=LONGEST_NAME)]
Name = Annotated[str, msgspec.Meta(max_length=LONGEST_NAME)]
CLOCK_SKEW = times.HOUR // 12
_MAX_COLUMNS = 2000
_MAX_DOUBTS = 10
_LARGEST_VALUE = 2**20
_LARGEST_EXPONENT = 300
_NESTED = (dict, list)
_UNSTORABLE = re.compile("[\x00\x1f\ud800-\udfff]")  # U+001F marks the journal's own ids


class Link(msgspec.Struct, forbid_unknown_fields=True):
    type: Name
    to: Id

    def __post_init__(self) -> None:
        self.to = ids.normalise_key(self.to)


class Event(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    id: str
    entity: Id
    at: Name
    set: Annotated[dict[Name, Any], msgspec.Meta(max_length=_MAX_COLUMNS)] | None = None
    link: Link | None = None
    unlink: Link | None = None
    activity: Id | None = None
    log: Name | None = None
    delete: bool = False
    confidence: Annotated[float, msgspec.Meta(ge=0, le=1)] = 1

    def __post_init__(self) -> None:
        self.entity = ids.normalise_key(self.entity)
        self.activity = self.activity and ids.normalise_key(self.activity)


class InvalidEvent(Exception):
    """An event is malformed or not allowed, so it is rejected without a review."""


def id_of(raw: object) -> str | None:
    """Return the id of a raw event, or None if it has none that can be stored."""
    name = raw.get("id") if isinstance(raw, dict) else None
    if not isinstance(name, str) or not 0 < len(name) <= LONGEST_NAME or _UNSTORABLE.search(name):
        return None
    return name if len(name.encode()) <= LONGEST_NAME else None


def parse(raw: object, name: str | None) -> Event:
    """Convert a raw event. `name` is its id in the journal, with any tenant prefix."""
    if not isinstance(raw, dict):
        raise InvalidEvent("An event is a JSON object with `id`, `entity` and `at`.")
    if name is None:
        raise InvalidEvent(
            f"`id` must be text of 1 to {LONGEST_NAME:,} bytes, without the characters U+0000 and U+001F."
        )
    try:
        return msgspec.convert(raw if raw["id"] == name else {**raw, "id": name}, Event)
    except msgspec.ValidationError as error:
        raise InvalidEvent(str(error)[:LONGEST_NAME]) from None  # it quotes an unknown key whole


def validate_event(plan: Plan, event: Event, clock: int, doubts: list[str]) -> LiveChange:
    """Turn an event into a change, without the fields that cannot be set. Add to `doubts` each reason for a review."""
    type_plan = _type(plan, event.entity)
    try:
        if (at := times.parse(event.at, plan.zone)) not in times.CALENDAR:
            raise ValueError
    except (ValueError, OverflowError):
        raise InvalidEvent("`at` must be an RFC 3339 time, such as 2024-05-22T12:00:00Z.") from None
    if at > clock + CLOCK_SKEW:
        raise InvalidEvent("`at` is in the future, so the event would outrank every later one.")
    acts = event.set is not None or event.link or event.unlink or event.activity
    if bool(acts) == event.delete:
        raise InvalidEvent("Give `set`, `link`, `unlink` or `activity`, or else `delete` alone.")
    if event.delete and not type_plan.source:
        raise InvalidEvent(f"A {type_plan.name} has no row to delete: it exists while an edge or an event names it.")
    change = LiveChange(event.id, event.entity, at, delete=event.delete, activity=event.activity)
    if event.link:
        change.link = _edge(plan, event.entity, event.link)
    if event.unlink:
        change.unlink = _edge(plan, event.entity, event.unlink)
    if event.activity:
        change.log = _log(plan, type_plan, event)
    if event.confidence < plan.min_confidence:
        doubts.append(f"Its confidence is below {plan.min_confidence}.")
    if event.set is not None:
        change.set = _fields(plan, type_plan, event.entity, event.set, doubts)
    if change.set and type_plan.states:
        change.requires = _transitions(type_plan, change.set, doubts) or None
    if change.requires and (change.link or change.unlink):
        raise InvalidEvent("Send a change of state and a change of edges as two events.")
    return change


def _type(plan: Plan, entity: str) -> TypePlan:
    name, _, key = entity.partition(":")
    if name not in plan.types:
        raise InvalidEvent(f"An entity is written Type:key, and there is no type {name!r}. {suggest(name, plan.types)}")
    width = len(plan.types[name].key)
    if not key or (width > 1 and len(ids.key_parts(entity, width)) != width):
        raise InvalidEvent(f"The key of a {name} has {width or 1} part(s), joined by |.")
    return plan.types[name]


def _edge(plan: Plan, entity: str, link: Link) -> Edge:
    if link.type not in plan.relation_types:
        raise InvalidEvent(f"There is no relation {link.type!r}. {suggest(link.type, sorted(plan.relation_types))}")
    pairs = {(relation.start.type, relation.end.type) for relation in plan.relations if relation.type == link.type}
    own, other = ids.type_of(entity), _type(plan, link.to).name
    if (own, other) in pairs:
        return Edge(link.type, entity, link.to)
    if (other, own) in pairs:
        return Edge(link.type, link.to, entity)
    raise InvalidEvent(f"{link.type} does not join {own} and {other}.")


def _log(plan: Plan, type_plan: TypePlan, event: Event) -> str:
    steps = [step for step in plan.steps if step.entity.type == type_plan.name and event.log in (None, step.log)]
    if not steps:
        raise InvalidEvent(f"{type_plan.name} has no such log under `events`, so it has no timeline to add to.")
    return min(steps, key=lambda step: (step.activity != event.activity, not step.named_by_column)).log


def _fields(plan: Plan, type_plan: TypePlan, entity: str, given: Record, doubts: list[str]) -> Record:
    fields = {}
    for column, value in given.items():
        if isinstance(value, _NESTED) or (isinstance(value, str | Decimal) and len(str(value)) > _LARGEST_VALUE // 8):
            try:
                check_json(value, _LARGEST_VALUE, f"The value of {column[:100]!r}")
            except RequestError as error:
                raise InvalidEvent(str(error)) from None
        if column not in type_plan.columns:
            if column != type_plan.updated_at and len(doubts) < _MAX_DOUBTS:
                doubts.append(f"{type_plan.name} has no field {column!r}. {suggest(column, type_plan.fields)}")
            continue
        if isinstance(value, str) and column in plan.key_columns[type_plan.name]:
            value = ids.normalise_key(value)
        try:
            fields[column] = _value(value, type_plan.columns[column], plan)
        except (ValueError, TypeError, OverflowError, InvalidOperation):
            doubts.append(f"The value of {column!r} is no {type_plan.columns[column]}.")
        key = type_plan.key
        if column not in key:
            continue
        stated = fields.pop(column, None)
        if (
            not isinstance(stated, str)
            or ids.normalise_key(stated) != ids.key_parts(entity, len(key))[key.index(column)]
        ):
            raise InvalidEvent(f"{column!r} is the key, so it cannot change. Delete the entity and create another.")
    return fields


def _value(value: Any, kind: Kind, plan: Plan) -> Any:
    """Convert a value to what a build would have stored."""
    if value is None or value == "":
        return None
    if kind == "nested" or (kind == "text" and isinstance(value, str)):
        return value
    if isinstance(value, _NESTED) or (kind == "boolean" and not isinstance(value, bool)):
        raise TypeError
    if kind in ("integer", "decimal"):
        number = Decimal(str(value))
        if not number.is_finite() or abs(number.adjusted()) > _LARGEST_EXPONENT:
            raise ValueError
        return int(number) if number == number.to_integral() else Decimal(f"{number:f}".rstrip("0"))
    if kind == "date":
        return date.fromisoformat(value).isoformat()
    if kind == "timestamp":
        return times.rfc3339(times.parse(str.strip(value), plan.zone))
    if isinstance(value, Decimal) and abs(value.adjusted()) > _LARGEST_EXPONENT:
        raise ValueError
    if isinstance(value, Decimal | float) and value == int(value):  # as a source's 7.0 is the key 7
        return str(int(value))
    return value if kind == "boolean" else encode(value).decode()


def _transitions(type_plan: TypePlan, fields: Record, doubts: list[str]) -> dict[str, list[str]]:
    requires = {}
    for column in type_plan.states.keys() & fields.keys():
        moves, state = type_plan.states[column], str(fields[column])
        requires[column] = [state, *(before for before, after in moves.items() if state in after)]
        if state not in moves and len(requires[column]) == 1:
            doubts.append(f"The value of {column!r} is none of its states.")
    return requires
