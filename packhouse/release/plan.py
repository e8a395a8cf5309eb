"""The plan: the mapping, resolved against the sources' real columns. dbt, the compiler and the reader all follow it."""

import re
from collections.abc import Mapping
from functools import cached_property
from math import exp
from typing import Literal
from zoneinfo import ZoneInfo

import msgspec

from packhouse.core.access_rules import RuleTemplate, RuleTemplates, columns_of
from packhouse.core.name_matching import normalise_name
from packhouse.core.templates import fill, placeholders
from packhouse.core.times import HOUR

Kind = Literal["text", "integer", "decimal", "boolean", "date", "timestamp", "nested"]
MATCHED_KINDS: frozenset[Kind] = frozenset({"text", "integer", "date"})
"""The kinds whose values have one spelling as text, in SQL and in Python, so that rows can be matched by them."""
Slot = Literal["facts", "process", "evidence", "archive"]
SLOTS: tuple[Slot, ...] = ("facts", "process", "evidence", "archive")
LIVE = "live"
"""The source that a fact is cited to when a live event set it."""


class Origin(msgspec.Struct, frozen=True):
    """A source or a collection."""

    trust: str
    base_freshness: float
    decay_per_hour: float
    ttl: int | None
    inputs: tuple[str, ...]
    """The sources that it is made from."""
    overlaps: tuple[str, ...] = ()
    """The other sources that read some of the same rows, from the same file or table."""

    def freshness(self, age: int) -> float:
        return self.base_freshness * exp(-self.decay_per_hour * age / HOUR) if age > 0 else self.base_freshness

    def has_expired(self, age: int) -> bool:
        return self.ttl is not None and age > self.ttl


class RelationEnd(msgspec.Struct, frozen=True):
    type: str
    key: tuple[str, ...]


class TypePlan(msgspec.Struct, frozen=True):
    name: str
    source: str | None
    key: tuple[str, ...]
    columns: dict[str, Kind]
    """What history keeps of a row."""
    fields: tuple[str, ...]
    """What packs show of it."""
    free_text: tuple[str, ...]
    """The columns that `mask` applies to: text that is neither an identifier nor restricted."""
    label: str | None
    names: tuple[str, ...]
    """Templates of the names that any caller who sees the entity may know it by."""
    updated_at: str | None
    guard: RuleTemplates
    like: str | None
    secrets: tuple[RuleTemplates, ...]
    """The distinct rules of the restricted fields."""
    secret_of: dict[str, int]
    """For each restricted field, and under '' for a label made from one, its place in `secrets`."""
    access_columns: tuple[str, ...]
    documents: tuple[str, ...]
    queries: tuple[str, ...]
    states: dict[str, dict[str, tuple[str, ...]]]
    own_relations: tuple[int, ...]
    """The places of the relations that an entity's own row holds."""
    own_logs: tuple[str, ...]
    hidden: tuple[str, ...] = ()
    """The restricted ones among `columns`."""
    all_hidden: int | None = None
    """The place in `secrets` of the rule for seeing them all."""
    restricted_names: tuple[str, ...] = ()
    """Templates of the label and aliases that use a restricted column."""

    @property
    def open_columns(self) -> list[str]:
        return [column for column in self.columns if column not in self.hidden]

    def names_of(self, entity: str, record: Mapping[str, object]) -> list[str]:
        """Return an entity's key, label and aliases, normalised."""
        own = [entity[len(self.name) + 1 :], *(fill(name, record) for name in self.names)]
        return [name for name in dict.fromkeys(map(normalise_name, own)) if name]


class RelationPlan(msgspec.Struct, frozen=True):
    type: str
    source: str
    origin: str
    """Names the source and columns, so that an edge in history finds today's rule for them."""
    start: RelationEnd
    end: RelationEnd
    guard: RuleTemplates
    columns: tuple[str, ...]
    """What `guard` needs of the row."""
    held_at_start: bool
    """Whether the row that holds the edge is that of the entity which it leaves."""


class StepPlan(msgspec.Struct, frozen=True):
    """One column of times in an event log."""

    log: str
    source: str
    origin: str
    entity: RelationEnd
    activity: str
    """The activity itself, or with `named_by_column` the column that holds it."""
    named_by_column: bool
    time: str
    guard: RuleTemplates
    columns: tuple[str, ...]
    """What `guard` and the CAUSES splits need of the row."""


class SharedRuleColumn(msgspec.Struct, frozen=True):
    """A column of one type that is also read by the access rule of another type or of a collection."""

    original: str
    """The type whose live events can change the column."""
    column: str
    copy: str
    """The other type, or `doc:` and the collection."""
    copy_column: str
    join: tuple[str, ...]
    """The original's columns that identify its copies. With none, every copy that has the same value counts."""
    copy_join: tuple[str, ...]
    """Their names in the copy."""
    comparable: bool
    """Whether the column is of one of `MATCHED_KINDS`."""
    outlives_original: bool
    """Whether one copy is made from several originals, as an order is from its lines. Deleting one leaves it open."""

    @property
    def is_document(self) -> bool:
        return self.copy.startswith("doc:")

    def columns_of(self, type_name: str) -> tuple[str, ...]:
        """List the columns that a type has to store for this, as the original or as the copy."""
        if type_name == self.original:
            return self.column, *self.join
        return self.copy_join if type_name == self.copy else ()


class LinkType(msgspec.Struct, frozen=True):
    """A kind of link that leaves a node."""

    slot: Slot
    name: str
    """The relation, or for a timeline the event log."""
    outward: bool = True
    back: int = -1
    """The id of the link type that a path may not take after this one."""
    searched: bool = False
    """Whether its links were searched for or learned, so that a pack takes only the best few."""


class Plan(msgspec.Struct, frozen=True, dict=True):
    timezone: str
    clearances: tuple[str, ...]
    claims: tuple[str, ...]
    """The claims that some rule asks about."""
    stated_rules: dict[str, RuleTemplate]
    """Every rule of the mapping, by its key."""
    always: RuleTemplates
    origins: dict[str, Origin]
    """By source, and by `doc:` and collection."""
    kinds: dict[str, dict[str, Kind]]
    """Each source's columns."""
    types: dict[str, TypePlan]
    """Each after the types whose rule it borrows."""
    restricted: dict[str, RuleTemplates]
    """The rules of the restricted columns, by name alone."""
    relations: tuple[RelationPlan, ...]
    steps: tuple[StepPlan, ...]
    collections: dict[str, RuleTemplates]
    archives: tuple[str, ...]
    rates: tuple[RuleTemplates, ...]
    """The rule of each entry under `causes`."""
    named_rates: tuple[bool, ...]
    """Whether each of them names its pair."""
    link_types: tuple[LinkType, ...] = msgspec.field(name="ways")
    """A link type's id is its index here. A relation's two directions have the ids 2n and 2n + 1."""
    mask: str | None
    """The `mask` setting as JSON, where it lists anything."""
    hops: int
    fan_out: int
    timeline_steps: int
    passages: int
    budget: dict[Slot, int]
    min_confidence: float
    caller: dict[str, str] = {}
    """By type, the claim that holds the key of the caller's own entity."""
    shared_rule_columns: tuple[SharedRuleColumn, ...] = ()

    @cached_property
    def link_type_ids(self) -> dict[tuple[Slot, str, bool, bool], int]:
        return {
            (link_type.slot, link_type.name, link_type.outward, link_type.searched): number
            for number, link_type in enumerate(self.link_types)
        }

    @cached_property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @cached_property
    def relation_types(self) -> frozenset[str]:
        return frozenset(relation.type for relation in self.relations)

    @cached_property
    def logs(self) -> dict[str, StepPlan]:
        """Return one step of each log. A log's steps share their source and their entity."""
        return {step.log: step for step in self.steps}

    @cached_property
    def dated_logs(self) -> list[str]:
        """List the logs that have a column of dates, as opposed to timestamps."""
        return [step.log for step in self.steps if self.kinds[step.source].get(step.time) == "date"]

    @cached_property
    def step_places(self) -> dict[tuple[str, str], int]:
        return {(step.log, step.activity): n for n, step in enumerate(self.steps) if not step.named_by_column}

    @cached_property
    def own_relations(self) -> dict[str, list[RelationPlan]]:
        """By type, the relations that an entity's own row holds."""
        return {name: [self.relations[place] for place in plan.own_relations] for name, plan in self.types.items()}

    @cached_property
    def own_steps(self) -> dict[str, list[StepPlan]]:
        """By type, the steps that an entity's own row holds."""
        return {name: [step for step in self.steps if step.log in plan.own_logs] for name, plan in self.types.items()}

    @cached_property
    def plain_columns(self) -> dict[str, frozenset[str]]:
        """By type, the columns that no edge, step, state, name or rule depends on."""
        return {
            name: frozenset(plan.columns).difference(
                plan.access_columns,
                plan.states,
                self.columns_shared_by(name),
                *map(placeholders, plan.names),
                *((*r.start.key, *r.end.key, *r.columns) for r in self.own_relations[name]),
                *((step.time, step.activity, *step.columns) for step in self.own_steps[name]),
            )
            for name, plan in self.types.items()
        }

    @cached_property
    def rule_columns(self) -> dict[str, frozenset[str]]:
        """By type, the columns that decide who may see a row, its fields, edges, steps or copies, or a neighbour."""
        return {
            name: frozenset(plan.access_columns).union(
                self.columns_shared_by(name),
                *map(self.rule_columns_of, self.own_relations[name]),
                *(columns_of(step.guard) for step in self.own_steps[name]),
            )
            for name, plan in self.types.items()
        }

    @cached_property
    def key_columns(self) -> dict[str, frozenset[str]]:
        """By type, the columns whose values become part of an id, an access label or an activity."""
        return {
            name: columns.union(
                *((*relation.start.key, *relation.end.key) for relation in self.own_relations[name]),
                (step.activity for step in self.own_steps[name] if step.named_by_column),
            )
            for name, columns in self.rule_columns.items()
        }

    def rule_columns_of(self, relation: RelationPlan) -> list[str]:
        """List the columns that decide who may see an edge, or the entity that inherits its rule through it."""
        is_followed = any(self.types[end.type].like == relation.type for end in (relation.start, relation.end))
        return [*columns_of(relation.guard), *((*relation.start.key, *relation.end.key) if is_followed else ())]

    @cached_property
    def _guards(self) -> dict[tuple[str, str, str], RuleTemplates]:
        """Index the rules of edges and steps by origin. One that a live event made must pass every rule of its kind."""
        parts = [("edge", plan.type, plan.origin, plan.guard) for plan in self.relations]
        parts += [("step", plan.log, plan.origin, plan.guard) for plan in self.steps]
        guards: dict[tuple[str, str, str], RuleTemplates] = {}
        for kind, name, origin, guard in parts:
            for key in ((kind, name, origin), (kind, name, LIVE)):
                guards[key] = tuple(dict.fromkeys(guards.get(key, ()) + guard))
        return guards

    @property
    def access(self) -> object:
        """Return all that decides what a caller may see, to detect whether a change of the mapping affected it."""
        types = [
            (t.name, t.guard, t.like, t.secrets, t.secret_of, t.hidden, t.fields, t.label) for t in self.types.values()
        ]
        return self.clearances, types, self.relations, self.steps, self.collections, self.stated_rules, self.mask

    def whole_budget(self, *, archive: bool = False) -> int:
        return sum(self.budget.values()) - (0 if archive else self.budget["archive"])

    def slot_of(self, origin: str) -> Slot:
        """Return the slot of a collection's passages."""
        return "archive" if origin.removeprefix("doc:") in self.archives else "evidence"

    def link_type_id(self, slot: Slot, name: str, outward: bool = True, *, searched: bool = False) -> int:
        return self.link_type_ids[slot, name, outward, searched]

    def deciding_columns(self, type_name: str) -> list[str]:
        """List the columns that decide who may see a row: through its rules, or through its `like` edge."""
        plan = self.types[type_name]
        borrowing = [r for r in self.own_relations[type_name] if r.type == plan.like]
        return [*plan.access_columns, *(column for r in borrowing for column in (*r.start.key, *r.end.key))]

    def columns_shared_by(self, type_name: str) -> set[str]:
        """Return a type's columns that decide who may see another copy of its row, or that match it with one."""
        return {column for shared in self.shared_rule_columns for column in shared.columns_of(type_name)}

    def made_from(self, source: str) -> list[str]:
        """List the source itself, and every source and collection that depends on it."""
        direct = [name for name, origin in self.origins.items() if source in origin.inputs]
        return list(dict.fromkeys([source, *(made for name in direct for made in self.made_from(name))]))

    def source_of(self, type_name: str) -> str:
        """Return the source that a type's entities are cited to.

        A type with no source takes the first that names it.
        """
        naming = [r.source for r in self.relations if type_name in (r.start.type, r.end.type)]
        naming += [step.source for step in self.steps if step.entity.type == type_name]
        return self.types[type_name].source or next(iter(naming), LIVE)

    def step_rank(self, log: str, activity: str, at: int) -> tuple[int, int, str]:
        """Return a sort key for steps. Those at one instant keep the order in which the mapping lists their columns."""
        return at, self.step_places.get((log, activity), len(self.steps)), activity

    def edge_guard(self, relation: str, origin: str) -> RuleTemplates:
        return self._guard("edge", relation, origin)

    def step_guard(self, log: str, origin: str) -> RuleTemplates:
        return self._guard("step", log, origin)

    def _guard(self, kind: str, name: str, origin: str) -> RuleTemplates:
        """Look up the rules of an edge or step.

        One from unmapped columns must pass their rules, and every rule of its kind.
        """
        if (kind, name, origin) in self._guards:
            return self._guards[kind, name, origin]
        named = re.findall(r"(?:: |, | -> )(.+?)(?=, | -> |$)", origin)
        return self._guards[kind, name, LIVE] + tuple(
            rule for column in named for rule in self.restricted.get(column, ())
        )
