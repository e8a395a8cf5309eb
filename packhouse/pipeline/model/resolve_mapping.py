"""Resolve `packhouse.yml` against the columns that the sources really have, to make the plan."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

import duckdb

from packhouse.config import cross_checks, decisions, graph
from packhouse.config.access import Rule
from packhouse.config.schema import Config
from packhouse.config.sources import Provenance
from packhouse.core import times
from packhouse.core.access_rules import RuleTemplate, RuleTemplates, claim_of, columns_of, without_row_labels
from packhouse.core.sql_quoting import identifier, parquet
from packhouse.core.templates import placeholders
from packhouse.errors import ConfigError
from packhouse.pipeline.land import LandedSource
from packhouse.pipeline.land.new_columns import shown_columns
from packhouse.pipeline.model.restricted_columns import RestrictedColumns, without_row
from packhouse.pipeline.model.row_rules import RowRules, collection_key
from packhouse.pipeline.model.shared_rule_columns import find_shared_rule_columns
from packhouse.release.plan import (
    LIVE,
    SLOTS,
    Kind,
    LinkType,
    Origin,
    Plan,
    RelationEnd,
    RelationPlan,
    StepPlan,
    TypePlan,
)


def make_plan(config: Config, landed: Mapping[str, LandedSource]) -> Plan:
    return _Planner(config, landed).plan()


class _Planner:
    def __init__(self, config: Config, landed: Mapping[str, LandedSource]) -> None:
        self.config, self.landed = config, landed
        self.restricted = RestrictedColumns(config, landed)
        self.row_rules = RowRules(config, landed)
        self.always = (RuleTemplate(all=config.access.always),) if config.access.always else ()
        self.kinds = {name: self._kinds(source) for name, source in landed.items()}
        self.relations = tuple(self._relation(relation) for relation in config.relations)
        self.steps = tuple(step for name in config.events for step in self._steps(name))

    def plan(self) -> Plan:
        config = self.config
        types = {name: self._type(name) for name in cross_checks.types_in_like_order(config)}
        collections = {name: self._collection(name) for name in config.documents}
        shared = tuple(
            find_shared_rule_columns(
                config, self.landed, self.kinds, types, collections, self.restricted, self._varying
            )
        )
        for name, plan in types.items():
            if missing := {column for one in shared for column in one.columns_of(name)} - plan.columns.keys():
                types[name] = self._type(name, missing)
        rates = tuple(
            self._guard(cause.access) + self.restricted.on(config.events[cause.events].source, [cause.by])
            for cause in config.causes
        )
        stated = {".".join(map(str, path)): rule for rule, path in cross_checks.all_access_rules(config)}
        origins = {LIVE: _origin(Provenance(), [])}
        for name, source in config.sources.items():
            origins[name] = _origin(source, self.landed[name].inputs, tuple(self.landed[name].overlaps))
        for name, collection in config.documents.items():
            origins[f"doc:{name}"] = _origin(config.provenance(name), [collection.source] if collection.source else [])
        return Plan(
            timezone=config.timezone,
            clearances=config.access.clearances,
            claims=tuple(sorted({claim_of(label) for rule in stated.values() for label in (*rule.any, *rule.all)})),
            stated_rules={path: rule.template for path, rule in stated.items()},
            always=self.always,
            origins=origins,
            kinds=self.kinds,
            types=types,
            restricted=self.restricted.by_name(),
            relations=self.relations,
            steps=self.steps,
            collections=collections,
            archives=tuple(name for name, collection in config.documents.items() if collection.archive),
            rates=rates,
            named_rates=tuple(cause.named for cause in config.causes),
            link_types=tuple(self._link_types()),
            mask=config.mask.model_dump_json() if config.mask.kinds or config.mask.patterns else None,
            hops=config.packs.hops,
            fan_out=config.packs.fan_out,
            timeline_steps=config.packs.steps,
            passages=config.packs.passages,
            min_confidence=config.live.min_confidence,
            caller=config.caller,
            shared_rule_columns=shared,
            budget={slot: getattr(config.packs.budget, slot) for slot in SLOTS},
        )

    def _kinds(self, source: LandedSource) -> dict[str, Kind]:
        uses = self.config.uses(source.name)
        held = set(source.held).difference(use.column for use in uses)
        kinds = {column: _kind(sql_type) for column, sql_type in source.columns.items() if column not in held}
        keys = {use.column for use in uses if use.role == "key"}
        return {column: "text" if column in keys and kind == "integer" else kind for column, kind in kinds.items()}

    def _guard(self, rule: Rule | None, carried: RuleTemplates = ()) -> RuleTemplates:
        """Combine a rule with `access.always` and the inherited rules. Those replace a default of `everyone`."""
        rule = rule or self.config.access.default
        first, *more = carried if carried and rule.everyone else (rule.template, *carried)
        return (first, *self.always, *more)

    def _type(self, name: str, also_kept: Iterable[str] = ()) -> TypePlan:
        entity = self.config.entities[name]
        source, key = entity.source, entity.key or ()
        kinds = self.kinds[source] if source else {}
        every = shown_columns(self.config, name, self.landed[source]) if source else ()
        fields = tuple(dict.fromkeys(every if entity.fields is None else entity.fields))
        like = entity.access.like if entity.access else None
        own = RelationEnd(name, key)
        carried = () if entity.access else self._carried_to_type(name)
        guard = self._guard(entity.access, carried) + self.restricted.on(source, key) + self.restricted.on_rows(source)
        if not source:
            guard = self._sourceless(name, guard)
        for setting, used in (("updated_at", [entity.updated_at or ""]), ("evidence", entity.evidence.columns)):
            if shown := [column for column in used if self.restricted.on(source, [column])]:
                raise ConfigError(
                    f"entities.{name}.{setting}: every caller who sees a {name} would learn from it about the "
                    f"restricted column {shown[0]!r}. Use another column."
                )
        guarded = {field: self.restricted.on(source, [field]) for field in fields}
        guarded |= {c: self.restricted.on(source, [c]) for c in self._decided_on(name)}
        guarded[""] = self.restricted.on(source, placeholders(entity.label or ""))
        secrets = tuple(dict.fromkeys(filter(None, guarded.values())))
        names = [name for name in (entity.label, *entity.aliases) if name]
        kept = {
            *key,
            *also_kept,
            *fields,
            *entity.states,
            *self._decided_on(name),
            *entity.evidence.columns,
            *(column for name in names for column in placeholders(name)),
            *columns_of([*guard, *(rule for secret in secrets for rule in secret)]),
        }
        relations = {
            number: {*relation.start.key, *relation.end.key, *relation.columns}
            for number, relation in enumerate(self.relations)
            if relation.source == source and own in (relation.start, relation.end)
        }
        steps = {
            number: {step.time, *step.columns, *([step.activity] if step.named_by_column else [])}
            for number, step in enumerate(self.steps)
            if step.source == source and step.entity == own
        }
        held = set().union(*relations.values(), *steps.values())
        kept |= held - self._varying(source, key, held - kept)
        columns = {column: kinds[column] for column in sorted(kept & kinds.keys())}
        hidden = tuple(column for column in columns if self.restricted.on(source, [column]))
        all_hidden = self.restricted.on(source, hidden)
        secrets += (all_hidden,) if hidden and all_hidden not in secrets else ()
        uses = self.config.uses(source) if source else []
        identifiers = {use.column for use in uses if use.role == "key" and not use.where.startswith("documents.")}
        return TypePlan(
            name=name,
            source=source,
            key=key,
            columns=columns,
            fields=fields,
            free_text=tuple(
                column
                for column, kind in columns.items()
                if kind in ("text", "nested") and column not in identifiers and column not in hidden
            ),
            label=entity.label,
            names=tuple(name for name in names if not self.restricted.on(source, placeholders(name))),
            restricted_names=tuple(name for name in names if self.restricted.on(source, placeholders(name))),
            updated_at=entity.updated_at,
            guard=guard,
            like=like,
            secrets=secrets,
            secret_of={field: secrets.index(secret) for field, secret in guarded.items() if secret},
            access_columns=tuple(c for c in columns_of([*guard, *(r for s in secrets for r in s)]) if c in columns),
            documents=tuple(document.removeprefix("doc:") for document in entity.evidence.documents),
            queries=entity.evidence.queries,
            states=entity.states,
            own_relations=tuple(number for number, needed in relations.items() if needed <= kept),
            own_logs=tuple(
                sorted({self.steps[n].log for n in steps} - {self.steps[n].log for n in steps if steps[n] - kept})
            ),
            hidden=hidden,
            all_hidden=secrets.index(all_hidden) if hidden else None,
        )

    def _carried_to_type(self, name: str) -> RuleTemplates:
        entity, where = self.config.entities[name], f"entities.{name}"
        if not entity.source:
            links = [(one.source, [one.start, one.end]) for one in self.relations]
            links += [(one.source, [one.entity]) for one in self.steps]
            naming = [(source, ends) for source, ends in links if any(end.type == name for end in ends)]
            return self.row_rules.for_type_without_rows(where, naming)
        carried = self.row_rules.for_rows(where, entity.source)
        if varying := self._varying(entity.source, entity.key or (), set(columns_of(carried))):
            raise ConfigError(
                f"{where}: it is made from rows of {entity.source!r} that are restricted by {min(varying)!r}, and "
                f"one {name} has rows that differ in that column. State who may see a {name}, under `{where}.access`."
            )
        return carried

    def _varying(self, source: str | None, key: tuple[str, ...], columns: set[str]) -> set[str]:
        """Return the columns that differ between rows with the same key, as in a flat table.

        They are not the entity's own.
        """
        if not source or not columns:
            return set()
        names, keys = sorted(columns), ", ".join(map(identifier, key))
        differ = ", ".join(f"bool_or(differs_{n})" for n in range(len(names)))
        each = ", ".join(
            f"min(hash({q})) != max(hash({q})) as differs_{n}" for n, q in enumerate(map(identifier, names))
        )
        with duckdb.connect() as scratch:
            query = f"select {differ} from (select {each} from {parquet(self.landed[source].file)} group by {keys})"
            return {name for name, varies in zip(names, scratch.sql(query).fetchall()[0], strict=True) if varies}

    def _decided_on(self, name: str) -> list[str]:
        return [c for owner, _, columns in decisions.entity_columns(self.config) if owner == name for c in columns]

    def _sourceless(self, name: str, guard: RuleTemplates) -> RuleTemplates:
        """Return the rules of a type with no row.

        Its tenant comes with the inherited rule, and its keys may be restricted.
        """
        ends = [(plan.source, end) for plan in self.relations for end in (plan.start, plan.end)]
        ends += [(plan.source, plan.entity) for plan in self.steps]
        naming = [(source, end) for source, end in ends if end.type == name]
        guards = [self.restricted.on(source, end.key) + self.restricted.on_rows(source) for source, end in naming]
        return without_row_labels(guard) + without_row(tuple(dict.fromkeys(chain(*guards))))

    def _relation(self, relation: graph.Relation) -> RelationPlan:
        start, end = _end(relation.start), _end(relation.end)
        guard = self.restricted.on(relation.source, [*start.key, *end.key])
        guard += self.restricted.on_rows(relation.source)
        guard += self.row_rules.for_link(f"The relation {relation.type}", relation.source, start, end)
        origin = f"{relation.source}: {', '.join(start.key)} -> {', '.join(end.key)}"
        first = self.config.entities[start.type]
        held = (first.source, first.key) == (relation.source, start.key)
        kept = self._kept(relation.source, guard)
        return RelationPlan(relation.type, relation.source, origin, start, end, guard, kept, held)

    def _steps(self, name: str) -> Iterator[StepPlan]:
        log = self.config.events[name]
        entity = _end(log.entity)
        splits = [cause.by for cause in self.config.causes if cause.events == name and cause.by]
        on_rows = self.restricted.on_rows(log.source) + self.row_rules.for_link(f"events.{name}", log.source, entity)
        for activity, time in ({log.activity: log.time} if log.activity and log.time else log.columns).items():
            guard = self.restricted.on(log.source, [*entity.key, time, log.activity]) + on_rows
            kept = tuple(sorted({*self._kept(log.source, guard), *splits}))
            yield StepPlan(
                name,
                log.source,
                f"{log.source}: {time}" + (f", {log.activity}" if log.activity else ""),
                entity,
                activity,
                bool(log.activity),
                time,
                guard,
                kept,
            )

    def _kept(self, source: str, guard: RuleTemplates) -> tuple[str, ...]:
        return tuple(column for column in columns_of(guard) if column in self.kinds[source])

    def _collection(self, name: str) -> RuleTemplates:
        collection = self.config.documents[name]
        source, where = collection.source, collection_key(self.config, name)
        inherited = self.restricted.on(source, collection.columns) + self.restricted.on_rows(source)
        carried = self.row_rules.for_rows(where, source) if source and not collection.access else ()
        return self._guard(collection.access, carried) + without_row(inherited)

    def _link_types(self) -> Iterator[LinkType]:
        relations = self.config.relations
        for index, name in enumerate(dict.fromkeys(relation.type for relation in relations)):
            siblings = any(relation.siblings for relation in relations if relation.type == name)
            yield LinkType("facts", name, True, -1 if siblings else 2 * index + 1)
            yield LinkType("facts", name, False, -1 if siblings else 2 * index)
        yield from (LinkType("process", name) for name in self.config.events)
        yield LinkType("process", "CAUSES", searched=True)
        yield LinkType("evidence", "REFERENCES", outward=False)
        yield LinkType("evidence", "EVIDENCED_BY", searched=True)
        yield LinkType("evidence", "EVIDENCED_BY")
        yield LinkType("evidence", "REFERENCES")
        yield LinkType("evidence", "CONSTRAINS", outward=False)
        yield LinkType("process", "DECISION", searched=True)
        yield LinkType("process", "INFERS", searched=True)


def _end(end: graph.RelationEnd) -> RelationEnd:
    return RelationEnd(graph.type_of(end), graph.key_of(end))


def _origin(given: Provenance, inputs: list[str], overlaps: tuple[str, ...] = ()) -> Origin:
    ttl = times.duration_micros(given.ttl) if given.ttl else None
    return Origin(given.trust, given.base_freshness, given.decay_per_hour, ttl, tuple(inputs), overlaps)


def _kind(sql_type: str) -> Kind:
    if sql_type.endswith("]") or sql_type.startswith(("STRUCT", "MAP", "JSON", "UNION")):
        return "nested"
    if sql_type.startswith("TIMESTAMP"):
        return "timestamp"
    if sql_type.startswith(("DECIMAL", "DOUBLE", "FLOAT")):
        return "decimal"
    if sql_type.endswith(("INT", "INTEGER")):
        return "integer"
    return "date" if sql_type == "DATE" else "boolean" if sql_type == "BOOLEAN" else "text"
