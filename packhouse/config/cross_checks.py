"""Checks that span several keys of `packhouse.yml`: every name must refer to something, and access must be stated."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING

from pydantic import BaseModel

from packhouse.config.access import Rule
from packhouse.config.field_types import KeyPath, config_error
from packhouse.config.graph import RelationEnd, key_of, type_of
from packhouse.core.ids import RESERVED_TYPES
from packhouse.errors import suggest

if TYPE_CHECKING:
    from packhouse.config.schema import Config

"""Prefixes of the fragment ids that are not entities."""


def check_references(config: Config) -> None:
    """Raise a configuration error if a key names a source, type, relation or other thing that does not exist."""
    for source, path in _source_names(config):
        require_known(source, config.sources, "source", path)
    _check_keys(config)
    for name in config.caller:
        require_known(name, config.entities, "entity type", ("caller", name))
    for index, cause in enumerate(config.causes):
        require_known(cause.events, config.events, "event log", ("causes", index, "events"))
    for name, entity in config.entities.items():
        if name in RESERVED_TYPES:
            raise config_error(f"ids that start with {name}: are reserved. Use {name.title()!r}", "entities", name)
        for document in entity.evidence.documents:
            collection = document.removeprefix("doc:").partition("/")[0]
            require_known(collection, config.documents, "collection", ("entities", name, "evidence", "documents"))
    for rule, path in all_access_rules(config):
        _check_rule(config, rule, path)
    for name in config.entities:
        _check_type_access(config, name)
    try:
        types_in_like_order(config)
    except CycleError as cycle:
        types = cycle.args[1]
        raise config_error(f"`like` goes in a circle: {' → '.join(types)}", "entities", types[0], "access") from None


def related_types(config: Config, name: str, relation_type: str | None = None) -> set[str]:
    """Return the types that are related to the type `name`, by any relation or only by `relation_type`."""
    pairs = [(type_of(r.start), type_of(r.end)) for r in config.relations if relation_type in (None, r.type)]
    return {end for start, end in pairs if start == name} | {start for start, end in pairs if end == name}


def types_in_like_order(config: Config) -> list[str]:
    """Return the entity types, sorted so that a type with a `like` rule follows the types that it inherits from."""
    lenders = {
        name: sorted(related_types(config, name, entity.access.like)) if entity.access and entity.access.like else []
        for name, entity in config.entities.items()
    }
    return list(TopologicalSorter(lenders).static_order())


def require_known(name: str, names: Collection[str], kind: str, path: KeyPath) -> None:
    """Raise a configuration error at `path`, suggesting a close match, unless `name` is among `names`."""
    if name not in names:
        raise config_error(f"there is no {kind} {name!r}. {suggest(name, names)}", *path)


def require_known_relation(config: Config, type_name: str, relation: str, path: KeyPath) -> None:
    """Raise a configuration error at `path` unless the relation starts or ends at this type."""
    touching = {one.type for one in config.relations if type_name in (type_of(one.start), type_of(one.end))}
    require_known(relation, touching, f"relation that touches {type_name} and is called", path)


def _source_names(config: Config) -> Iterator[tuple[str, KeyPath]]:
    yield from ((one.parent, ("sources", name, "nested")) for name, one in config.sources.items() if one.parent)
    for key in ("entities", "events", "documents"):
        yield from ((part.source, (key, name, "source")) for name, part in getattr(config, key).items() if part.source)
    for index, relation in enumerate(config.relations):
        yield relation.source, ("relations", index, "source")


def _ends(config: Config) -> Iterator[tuple[RelationEnd, KeyPath]]:
    for index, relation in enumerate(config.relations):
        yield relation.start, ("relations", index, "from")
        yield relation.end, ("relations", index, "to")
    for name, log in config.events.items():
        yield log.entity, ("events", name, "entity")
    for name, collection in config.documents.items():
        if collection.about and collection.key:
            yield {collection.about: collection.key}, ("documents", name, "about")


def _check_keys(config: Config) -> None:
    widths = {name: len(entity.key) for name, entity in config.entities.items() if entity.key}
    for end, path in _ends(config):
        name, width = type_of(end), len(key_of(end))
        require_known(name, config.entities, "entity type", path)
        if widths.setdefault(name, width) != width:
            raise config_error(f"the key of {name} has {widths[name]} column(s), and this names {width}", *path)


def all_access_rules(config: Config) -> Iterator[tuple[Rule, KeyPath]]:
    """Yield every access rule in the configuration, with its key path."""
    yield from _rules_below(config, ())
    if config.access.always:
        yield Rule(all=config.access.always), ("access", "always")


def _rules_below(value: object, path: KeyPath) -> Iterator[tuple[Rule, KeyPath]]:
    if isinstance(value, Rule):
        yield value, path
    elif isinstance(value, BaseModel | dict | tuple):
        for key, part in enumerate(value) if isinstance(value, tuple) else dict(value).items():
            yield from _rules_below(part, (*path, key))


def _check_rule(config: Config, rule: Rule, path: KeyPath) -> None:
    if rule.like and path[0] != "entities":
        raise config_error("`like` applies only to an entity type", *path)
    if rule.columns and path[0] not in ("access", "entities", "documents", "glossaries"):
        raise config_error("this belongs to no row, so its rule cannot use a {column}", *path)
    for label in (*rule.any, *rule.all):
        claim, _, level = label.partition(":")
        if claim == "clearance" and config.access.clearances and "{" not in level:
            require_known(level, config.access.clearances, "clearance", path)


def _check_type_access(config: Config, name: str) -> None:
    entity, path = config.entities[name], ("entities", name, "access")
    if entity.access and entity.access.like:
        require_known_relation(config, name, entity.access.like, (*path, "like"))
    if not entity.source and (columns := (entity.access or config.access.default).columns):
        raise config_error(
            f"{name} has no source to fill {{{columns[0]}}} from. Give it a source, or use `like`", *path
        )
    borrows = entity.access and entity.access.like and not entity.access.any
    if not entity.source and not borrows and (columns := config.access.columns(entity.access)):
        raise config_error(
            f"{name} has no source to fill {{{columns[0]}}} of `always` from. Give it one, or use `like`", *path
        )
    if entity.access is None and config.access.default.everyone:
        for other in sorted(related_types(config, name)):
            rule = config.entities[other].access
            if rule and (rule.columns or rule.like):
                raise config_error(
                    f"{name} is related to {other}, whose rows are restricted, and the default would show it to "
                    "everyone. State its rule: {like: RELATION} to follow the related entity, or `everyone`",
                    *path,
                )
