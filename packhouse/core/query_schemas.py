"""The request and response types of queries and the schema, which the reader and the client share."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

# They are checked in planning, because a decoder's error would not list the valid ones.
OPERATORS = ("=", "!=", "<", "<=", ">", ">=", "in", "contains", "missing", "present", "some", "none")
AGGREGATES = ("count", "count_distinct", "sum", "avg", "min", "max")
MAX_ROWS = 1000
MAX_CLAUSES = 32
MAX_SELECTED = 200
PathText = Annotated[str, Meta(min_length=1, max_length=1000)]


class Condition(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """A filter on one field."""

    field: PathText
    """A path: up to four relations and then a field or `id`, joined by dots."""
    op: Annotated[str, Meta(extra_json_schema={"enum": list(OPERATORS)})]
    value: Any = None
    """A list for `in`. Left out for `missing` and `present`."""
    where: Annotated[list["Condition"], Meta(max_length=MAX_CLAUSES)] = []
    """For `some` and `none`, whose `field` is a path of relations: what must hold of one and the same neighbour."""


class Measure(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """A named aggregate, such as a sum or a count."""

    name: Annotated[str, Meta(min_length=1, max_length=100)]
    op: Annotated[str, Meta(extra_json_schema={"enum": list(AGGREGATES)})]
    field: PathText | None = None
    """The path to aggregate. Only `count` works without one."""
    times: PathText | None = None
    """A second number that `field` is multiplied by, as a price is by a quantity."""
    discount: PathText | None = None
    """A share from 0 to 1 that is taken off each value."""
    since: PathText | None = None
    """Makes the value the days from this time to the time `field`."""
    per: PathText | None = None
    """Divides a count or a sum by the number of distinct values of this path."""


class Query(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """A request to list, count, total or rank the entities of one type."""

    type: PathText
    where: Annotated[list[Condition], Meta(max_length=MAX_CLAUSES)] = []
    """Conditions that a row must all match."""
    select: Annotated[list[PathText], Meta(max_length=MAX_SELECTED)] = []
    group_by: Annotated[list[PathText], Meta(max_length=8)] = []
    measures: Annotated[list[Measure], Meta(max_length=MAX_CLAUSES)] = []
    having: Annotated[list[Condition], Meta(max_length=MAX_CLAUSES)] = []
    """Comparisons of measures, by their names, with numbers. Only the groups for which all hold are kept."""
    order_by: Annotated[list[PathText], Meta(max_length=8)] = []
    """Paths or names of measures. A leading `-` means descending."""
    limit: Annotated[int, Meta(ge=1, le=MAX_ROWS)] = 50
    cursor: str | None = None
    as_of: str | None = None
    format: Literal["json", "text"] = "json"


class QueryAnswer(Struct):
    """One page of a query's result."""

    rows: list[dict[str, Any]]
    total: int
    """The number of rows on all pages together."""
    cursor: str | None
    """Send the same query with it for the next page. Null on the last page."""
    trace: str
    computed: str
    """What was computed, over how many rows, in words."""
    sources: list[str]
    stale: list[str]
    """The sources that are late, or that gave a row which is past its `ttl`."""
    release: str
    as_of: str


class FieldSchema(Struct, omit_defaults=True):
    """A field that the caller can query."""

    name: str
    kind: str
    description: str = ""
    restricted: bool = False
    """Whether it may be missing on an entity because the caller may not see it there."""


class RelationSchema(Struct):
    """A relation that the caller can follow in a path."""

    name: str
    """Its name as you write it in a path from this type."""
    to: str
    many: bool


class TypeSchema(Struct, omit_defaults=True):
    """An entity type that the caller can query."""

    name: str
    fields: list[FieldSchema]
    relations: list[RelationSchema]
    description: str = ""
    time: str | None = None
    """The field that says when an entity happened."""


class DecisionSchema(Struct):
    """A decision that the caller can request."""

    name: str
    entity: str | None
    inputs: list[str]


class Schema(Struct):
    """The types, collections and decisions that one caller can use."""

    types: list[TypeSchema]
    collections: list[str]
    decisions: list[DecisionSchema]
    timezone: str
