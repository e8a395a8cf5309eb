"""Tracks each source's content in history, how recent it is, and whether a change to it needs approval."""

import logging
from collections.abc import Mapping

from packhouse.config.schema import Config
from packhouse.core import times
from packhouse.pipeline.check.freshness import freshness_settings
from packhouse.pipeline.land import LandedSource
from packhouse.pipeline.model.warehouse import Connection
from packhouse.reader.live.events import CLOCK_SKEW
from packhouse.release.manifest import LoadedSource, PendingChange, Pointer
from packhouse.release.plan import Plan

log = logging.getLogger(__name__)


def content_digests(warehouse: Connection, config: Config, landed: Mapping[str, LandedSource]) -> dict[str, str]:
    """Return a hash of the content of each source and collection."""
    by_collection = warehouse.execute("""
        select 'doc:' || collection,
            md5(string_agg(md5(json_array(id, edition, title, text, effective_from)), '' order by id, edition))
        from inputs.documents group by collection
    """)
    empty = {f"doc:{name}": "" for name in config.documents}
    return {name: source.delivery for name, source in landed.items()} | empty | dict(by_collection.fetchall())


def unapproved_sources(config: Config, base: Pointer | None, arrived: Mapping[str, str]) -> list[str]:
    """Return the cold sources that changed without approval, and the collections on them. A first load needs none."""
    cold = {name for name, origin in freshness_settings(config).items() if origin.refresh == "cold"}
    cold -= {f"doc:{name}" for name, collection in config.documents.items() if collection.source in cold}
    return [
        name
        for name in freshness_settings(config)
        if base and name in cold and name in base.arrivals
        if arrived[name] != base.arrivals[name].digest and name not in approved_sources(base, arrived)
    ]


def approved_sources(base: Pointer | None, arrived: Mapping[str, str]) -> list[str]:
    """Return the sources whose current content is exactly what was approved."""
    waiting = base.waiting if base else {}
    return [name for name, one in waiting.items() if one.approved_at and one.digest == arrived.get(name)]


def pending_sources(
    warehouse: Connection, plan: Plan, base: Pointer, arrived: Mapping[str, str], gated: list[str], clock: int
) -> dict[str, PendingChange]:
    """Return a pending change for each source in `gated` whose new content would change anything."""
    query = """
        select kind || if(before is null, ' added', if(after is null, ' removed', ' changed')), count(*)
        from proposed where list_contains(?, source) group by 1 order by 1
    """
    found = {}
    for name in gated:
        if changes := dict(warehouse.execute(query, [plan.made_from(name)]).fetchall()):
            since = base.waiting[name].since if name in base.waiting else clock
            found[name] = PendingChange(arrived[name], since, changes, canary=base.share_of(name, arrived[name]))
    return found


def loaded_sources(
    warehouse: Connection, base: Pointer | None, arrived: Mapping[str, str], held: set[str], clock: int
) -> dict[str, LoadedSource]:
    """Return what the pointer records about each source after this build, including the time of its newest data."""
    query = """
        select source, max(stated)
        from (
            select source, updated_at as stated from history.entity_versions where valid_to is null
            union all select source, happened_at from history.event_versions where valid_to is null
        )
        where stated <= ? group by source
    """
    _warn_of_future_rows(warehouse, clock)
    stated, before, found = dict(warehouse.execute(query, [clock]).fetchall()), base.arrivals if base else {}, {}
    for name, content in arrived.items():
        if name in before and (name in held or (before[name].digest == content and name not in stated)):
            found[name] = before[name]
        else:
            found[name] = LoadedSource(content, stated.get(name, clock))
    return found


def _warn_of_future_rows(warehouse: Connection, clock: int) -> None:
    query = """
        select type, count(*) from history.entity_versions where valid_to is null and updated_at > ?
        group by type order by type
    """
    for type_name, count in warehouse.execute(query, [max(clock, times.now()) + CLOCK_SKEW]).fetchall():
        log.warning(
            "entities.%s.updated_at is in the future in %s row(s), so live events are compared with the time of "
            "the extract instead. If the column holds local times, set `timezone`.",
            type_name,
            f"{count:,}",
        )
