"""The `entities`, `relations`, `events` and `live` keys: how rows become nodes, edges and timelines."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from packhouse.config.access import Rule
from packhouse.config.field_types import Key, Name, Section, Texts, config_error, shorthand_schema
from packhouse.core.templates import placeholders


def _single(end: object) -> object:
    if not isinstance(end, dict) or len(end) != 1:
        raise config_error("name one entity type and its key column, such as {Order: order_id}")
    return end


def _name_from_columns(template: str) -> str:
    if not placeholders(template) or "{{" in template:
        raise config_error(
            'every entity would get this very text. Put each column in one pair of braces, as in "{name}"'
        )
    return template


RelationEnd = Annotated[dict[str, Key], BeforeValidator(_single)]
"""An entity type, and the columns of a row that hold the key of one such entity."""


def type_of(end: RelationEnd) -> str:
    """Return the entity type at one end of a relation."""
    return next(iter(end))


def key_of(end: RelationEnd) -> tuple[str, ...]:
    """Return the key columns at one end of a relation."""
    return next(iter(end.values()))


class Evidence(Section):
    """The passages to add to a type's packs, besides those that mention an entity by name."""

    documents: Texts = ()
    """Documents as `collection/id`, or globs of them. They may use `{column}`."""
    queries: Texts = ()
    """Searches whose best passages are added, limited to `documents` if that is set. They may use `{column}`."""

    @property
    def columns(self) -> list[str]:
        """The columns that `documents` and `queries` use as `{column}`."""
        return [column for template in (*self.documents, *self.queries) for column in placeholders(template)]


class PackList(Section):
    """What a type's pack takes along one relation."""

    order_by: Texts = ()
    """The neighbours' fields to sort by, with `-` before one for descending order. By default, newest first."""
    limit: int | None = Field(None, ge=0, le=200)
    """How many neighbours to take. By default, `packs.fan_out`. 0 leaves out all but those that `always` picks."""
    always: str | None = None
    """A CEL condition on a neighbour's fields, such as `status != 'delivered'`. Those that meet it pass the limit."""
    totals: Texts = ()
    """Number fields to sum over all the neighbours that the caller can see, shown or not."""
    then: Texts | None = None
    """The relations to follow from each neighbour, or paths such as `LINE_OF.OF_PRODUCT`. By default, any."""


class Entity(Section):
    """An entity type: how the rows of a source become entities."""

    model_config = shorthand_schema("null")

    source: str | None = None
    """The source with a row for each entity. Without it, the entities are the keys that relations and events name."""
    key: Key | None = None
    """The column, or the list of columns, that identifies an entity."""
    label: Annotated[str, AfterValidator(_name_from_columns)] | None = None
    """The entity's name, such as `{first_name} {last_name}`."""
    fields: Texts | None = None
    """The columns that packs show. By default, every column."""
    description: str = ""
    """What one entity is, for the schema that agents read."""
    descriptions: dict[str, str] = Field(default_factory=dict)
    """What a field means, such as `{total: "In cents, before tax"}`, for the schema and for packs that show it."""
    time: str | None = None
    """The column that says when an entity happened. It is always shown. By default it is inferred, if possible."""
    updated_at: str | None = None
    """The column that says when the row changed. By default, the time of the build that first saw this version."""
    access: Rule | None = None
    """Who may see the entities. It replaces `access.default`."""
    restricted: dict[str, Rule] = Field(default_factory=dict)
    """Who may see a column's value. Other callers see `***`."""
    evidence: Evidence = Evidence()
    """The documents and queries that apply to this type."""
    aliases: Annotated[Texts, AfterValidator(lambda names: tuple(map(_name_from_columns, names)))] = ()
    """Other names that questions and documents may use, such as `{nickname}`."""
    pack: dict[str, PackList] = Field(default_factory=dict)
    """For a relation: what this type's pack takes along it. Within one type, `~RELATION` goes against the arrow."""
    states: dict[str, dict[str, Texts]] = Field(default_factory=dict)
    """For a status column: each state, and the states that a live event may change it to."""

    @model_validator(mode="before")
    @classmethod
    def _read_blank(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(given.get("restricted"), list | str):
            raise config_error('give each column its rule, as in {phone: {any: ["roles:privacy"]}}', "restricted")
        if isinstance(given, dict) and given.get("time") and isinstance(fields := given.get("fields"), list | str):
            fields = [fields] if isinstance(fields, str) else fields
            return given | {"fields": fields if given["time"] in fields else [*fields, given["time"]]}
        return {} if given is None else given

    @model_validator(mode="after")
    def _have_a_key(self) -> Self:
        if self.source and not self.key:
            raise config_error("a type with a `source` needs a `key`")
        for name in ("key", "label", "aliases", "fields", "descriptions", "time", "updated_at", "restricted", "states"):
            if getattr(self, name) and not self.source:
                raise config_error("this needs a `source` to take its columns from", name)
        for column, rule in self.restricted.items():
            if column in (self.key or ()):
                raise config_error("a key is part of the entity's id, so it cannot be hidden", "restricted", column)
            if rule.like:
                raise config_error("`like` applies to a whole type, not to a column", "restricted", column)
        return self


class Relation(Section):
    """A kind of link between entities, with an edge for each row of a source."""

    type: Name
    """The relation's name, such as PLACED_BY."""
    source: str
    """The source with a row for each edge."""
    start: RelationEnd = Field(alias="from")
    """The entity at which the edge starts, such as `{Order: order_id}`."""
    end: RelationEnd = Field(alias="to")
    """The entity at which the edge ends."""
    siblings: bool = False
    """Whether a pack may follow this relation there and back, as from an order to its customer's other orders."""
    max_dangling: float = Field(1.0, ge=0, le=1)
    """The share of edges that may point at a missing entity before the build stops. Any such edge gives a warning."""


class EventLog(Section):
    """Steps in the timelines of one entity type, read from a source."""

    source: str
    """The source that holds the events."""
    entity: RelationEnd
    """The entity that an event belongs to, such as `{Order: order_id}`."""
    columns: dict[str, str] = Field(default_factory=dict)
    """If each row is an entity: each activity, and the column that holds its time."""
    activity: str | None = None
    """If each row is an event: the column that holds the activity."""
    time: str | None = None
    """If each row is an event: the column that holds the time."""

    @model_validator(mode="after")
    def _have_one_shape(self) -> Self:
        if bool(self.columns) == bool(self.activity) or bool(self.activity) != bool(self.time):
            raise config_error("give either `columns`, or both `activity` and `time`")
        return self


class Live(Section):
    """Settings for live events."""

    min_confidence: float = Field(0.8, ge=0, le=1)
    """An event whose `confidence` is lower waits for `packhouse review`."""
