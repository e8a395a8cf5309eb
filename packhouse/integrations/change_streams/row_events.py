"""Turn a change to a source's rows into live events, following a release's plan."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from packhouse.core import ids
from packhouse.core.headers import normalise_header
from packhouse.integrations.change_streams.debezium import RowChange
from packhouse.integrations.change_streams.debezium_values import UNAVAILABLE, ValueDecoder, key_text
from packhouse.integrations.change_streams.json_lines import UnreadableLine, parse
from packhouse.reader.live import row_mapping
from packhouse.reader.open_release import OpenRelease
from packhouse.release.graph import ITEM
from packhouse.release.plan import Plan, RelationEnd, RelationPlan, StepPlan, TypePlan

Event = dict[str, Any]
"""As `POST /v1/events` takes it, but with no id yet."""

_fold = lru_cache(maxsize=10_000)(normalise_header)
_KEEP_OLD_ROWS = "Have the database log old rows whole: REPLICA IDENTITY FULL, or binlog_row_image=FULL."


class _Row:
    def __init__(self, feed: "SourceEvents", change: RowChange, given: dict[str, Any] | None) -> None:
        self._feed, self._fields, self._given = feed, change.fields, feed.flatten(given or {})
        self._names = {_fold(name): name for name, value in self._given.items() if value not in UNAVAILABLE}

    def has(self, *columns: str) -> bool:
        return all(_fold(column) in self._names for column in columns)

    def value(self, column: str) -> Any:
        if not self.has(column):
            return None
        name = column if column in self._given else self._names[_fold(column)]
        return self._feed.decoder.value(column, self._feed.kinds[column], self._given[name], self._fields.get(name))

    def as_keys(self, *columns: str) -> dict[str, str | None]:
        """Return these columns as text, spelled as a build spells a key."""
        return {column: key_text(self.value(column)) for column in columns}

    def require(self, *columns: str) -> None:
        if missing := [column for column in columns if not self.has(column)]:
            raise UnreadableLine(f"The row has no {missing[0]!r}, which the mapping needs. Capture that column too.")


class SourceEvents:
    """Makes the events for every type, relation and log that the plan builds from one source."""

    def __init__(
        self, plan: Plan, source: str, decoder: ValueDecoder, note: Callable[[str], None], flattened: Sequence[str] = ()
    ) -> None:
        self._flattened = list(map(_fold, flattened))
        self.source, self.decoder, self.kinds, self._note = source, decoder, plan.kinds[source], note
        self._types = [one for one in plan.types.values() if one.source == source]
        # The edges and steps that an entity's own row holds follow from its fields.
        own = [part for one in self._types for part in (*plan.own_relations[one.name], *plan.own_steps[one.name])]
        self._relations = [one for one in plan.relations if one.source == source and one not in own]
        self._steps = [one for one in plan.steps if one.source == source and one not in own]
        self._identifiers = {
            column for one in plan.relations if one.source == source for column in (*one.start.key, *one.end.key)
        }
        self._rule_columns = {_fold(column) for one in self._types for column in plan.rule_columns[one.name]}
        self._rule_columns |= {_fold(column) for one in self._relations for column in plan.rule_columns_of(one)}
        self._mapped = {_fold(column) for one in self._types for column in one.columns} | {
            _fold(column) for column in (*self._identifiers, *(c for s in self._steps for c in (s.time, s.activity)))
        }
        if later := plan.made_from(source)[1:]:
            note(f"What is made from the source {source!r} changes only at the next build: {', '.join(later)}.")

    def flatten(self, row: dict[str, Any]) -> dict[str, Any]:
        """Add a column for each member of the objects that the source flattens. A member that is gone is empty."""
        for name in self._flattened:
            given = {_fold(column): value for column, value in row.items()}
            if name not in given or given[name] in UNAVAILABLE:
                continue
            try:
                value = parse(given[name].encode()) if given[name] and isinstance(given[name], str) else given[name]
            except UnreadableLine:  # the rest of the row still applies, as it may take access away
                value = None
                self._note(f"A value of {name!r} in {self.source!r} is not JSON, so its members are taken as empty.")
            members = dict.fromkeys(column for column in self._mapped if column.startswith(f"{name}_"))
            if isinstance(value, dict):
                members |= {_fold(f"{name}_{key}"): member for key, member in value.items()}
            row = {column: member for column, member in members.items() if column not in given} | row
        return row

    def decides_access(self, column: str) -> bool:
        return _fold(column) in self._rule_columns

    def uses(self, column: str) -> bool:
        return _fold(column) in self._mapped

    def events(self, change: RowChange, release: OpenRelease) -> Iterator[Event | UnreadableLine]:
        """Yield a change's events. A part that cannot be read does not stop the others, so it never loses a delete."""
        if change.op == "t":
            yield from self._emptied(change.at, release)
            return
        before, after = _Row(self, change, change.before), _Row(self, change, change.after)
        parts = [
            *(self._entity(one, change, before, after) for one in self._types),
            *(self._edge(one, change, before, after) for one in self._relations),
            *(self._step(one, change, after) for one in self._steps),
        ]
        for part in parts:
            try:
                yield from list(part)
            except UnreadableLine as problem:
                yield problem

    def _entity(self, plan: TypePlan, change: RowChange, before: _Row, after: _Row) -> Iterator[Event]:
        own = RelationEnd(plan.name, plan.key)
        old, new = (row_mapping.entity_of(own, row.as_keys(*plan.key)) for row in (before, after))
        if not (old if change.op == "d" else new):
            hint = _KEEP_OLD_ROWS if change.op == "d" else "Every row needs one."
            raise UnreadableLine(f"The row lacks the key of its {plan.name} ({', '.join(plan.key)}). {hint}")
        if old and old != new:
            yield {"entity": old, "at": change.at, "delete": True}
        if new:
            fields = {c: after.value(c) for c in plan.columns if c not in plan.key and after.has(c)}
            for column in self._identifiers.union(plan.access_columns) & fields.keys():
                fields[column] = key_text(fields[column]) if self.kinds[column] == "text" else fields[column]
            yield {"entity": new, "at": change.at, "set": fields}

    def _edge(self, plan: RelationPlan, change: RowChange, before: _Row, after: _Row) -> Iterator[Event]:
        columns = (*plan.start.key, *plan.end.key)
        old, new = (row_mapping.edge_of(plan, row.as_keys(*columns)) for row in (before, after))
        if change.op != "d":
            after.require(*columns)
        # In PostgreSQL's old rows, a null or a 0 may stand for a value that the log did not keep.
        is_blank = change.source.connector == "postgresql" and any(before.value(one) in (None, 0) for one in columns)
        if change.op in "ud" and (is_blank or not before.has(*columns)):
            problem = f"Old rows of {self.source!r} do not say which {plan.type} edge they held. {_KEEP_OLD_ROWS}"
            if change.op == "d":
                raise UnreadableLine(problem)
            self._note(problem)
        elif old and old != new:
            yield {"entity": old.start, "at": change.at, "unlink": {"type": plan.type, "to": old.end}}
        if new:
            yield {"entity": new.start, "at": change.at, "link": {"type": plan.type, "to": new.end}}

    def _step(self, plan: StepPlan, change: RowChange, after: _Row) -> Iterator[Event]:
        if change.op in "ud":
            self._note_kept_steps(plan)
        if change.op != "d":
            columns = (*plan.entity.key, plan.time, *([plan.activity] if plan.named_by_column else []))
            after.require(*columns)
            row = after.as_keys(*columns)
            if step := row_mapping.step_of(plan, row, self.decoder.zone):
                yield {"entity": step.entity, "at": row[plan.time], "activity": step.activity, "log": plan.log}

    def _note_kept_steps(self, plan: StepPlan) -> None:
        self._note(f"Rows of {self.source!r} were changed or deleted. Their earlier steps stay in {plan.log!r}.")

    def _emptied(self, at: str, release: OpenRelease) -> Iterator[Event | UnreadableLine]:
        plan, graph = release.manifest.plan, release.graph
        for step in self._steps:
            self._note_kept_steps(step)
        for one in self._types:
            yield from ({"entity": entity, "at": at, "delete": True} for entity in _entities(release, one.name))
        for relation in self._relations:
            ends = relation.type, relation.start.type, relation.end.type
            if any(r.source != self.source and (r.type, r.start.type, r.end.type) == ends for r in plan.relations):
                yield UnreadableLine(
                    f"Other sources make {relation.type} edges too, so those of the emptied table cannot be told "
                    f"apart. Run: packhouse build --allow-loss {self.source}"
                )
                continue
            link_type = plan.link_type_id("facts", relation.type)
            for start in _entities(release, relation.start.type):
                with release.lock:
                    groups = [] if (node := graph.find(start)) is None else graph.groups(node)
                    others = {
                        graph.id_of(n) for its, rows in groups if its == link_type for n in rows[:, ITEM].tolist()
                    }
                for end in sorted(other for other in others if ids.type_of(other) == relation.end.type):
                    yield {"entity": start, "at": at, "unlink": {"type": relation.type, "to": end}}


def _entities(release: OpenRelease, type_name: str) -> Iterator[str]:
    """Yield every entity of a type that the release or the journal has had, so that a resend makes the same events."""
    graph = release.graph
    with release.lock:
        graph.catch_up()
    named = map(graph.id_of, graph.entities())
    return (entity for entity in named if ids.type_of(entity) == type_name and not graph.is_erased(entity))
