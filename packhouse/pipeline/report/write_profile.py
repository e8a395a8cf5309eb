"""Measuring a candidate's marts for its profile."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from packhouse.core.access_rules import HIDDEN
from packhouse.core.times import FOREVER
from packhouse.pipeline.check.redaction import Redactor
from packhouse.pipeline.check.warehouse_frames import KEPT_BUILDS
from packhouse.pipeline.model import weight_history
from packhouse.pipeline.model.warehouse import Connection
from packhouse.pipeline.report.release_profile import (
    FILE,
    Change,
    KeptRows,
    Link,
    Profile,
    Reading,
    SourceFigures,
    Weight,
)
from packhouse.release.manifest import LoadedSource
from packhouse.release.plan import Plan

_MAX_WEIGHTS = 200
_MAX_NULL_FIELDS = 60
_SAMPLED = 20


def changes(warehouse: Connection) -> list[Change]:
    counted = warehouse.execute("""
        select kind,
            case kind
                when 'edge' then split_part(part, '-> ', 1)[2:]
                when 'document' then split_part(id[5:], '/', 1)
                else split_part(id, ':', 1)
            end,
            change, count(*)
        from changes group by all order by all
    """)
    return [Change(*row) for row in counted.fetchall()]


def write(
    warehouse: Connection,
    plan: Plan,
    changed: list[Change],
    arrivals: Mapping[str, LoadedSource],
    release: Path,
    kept: KeptRows,
) -> None:
    """Measure the candidate, and write the profile into the folder `release`."""
    # The longest rows are the likeliest to break a budget. The rest are spread evenly, and the same in each build.
    types = warehouse.execute(f"""
        select type, count(*),
            list_sort(list_distinct(arg_min(id, md5(id), {_SAMPLED}) || arg_max(id, (strlen(record), id), 3)))
        from nodes where valid_to = {FOREVER} group by type
    """).fetchall()
    edges = warehouse.execute(f"""
        select (relation, split_part(start_id, ':', 1), split_part(end_id, ':', 1)), count(*)
        from edges where valid_to = {FOREVER} group by 1
    """).fetchall()
    counted, mapped = dict(edges), dict.fromkeys((one.type, one.start.type, one.end.type) for one in plan.relations)
    latest = weight_history.latest_weights(warehouse)
    null_rates = _null_rates(warehouse, plan, kept)
    profile = Profile(
        types=dict.fromkeys(plan.types, 0) | {name: count for name, count, _ in types if name in plan.types},
        links=[Link(*link, counted.get(link, 0)) for link in mapped],
        changes=changed,
        weights=_weights(warehouse.register("latest_weights", latest), plan) if len(latest) else [],
        weight_count=len(latest),
        sample={name: sample for name, _, sample in sorted(types) if name in plan.types},
        sources=_sources(warehouse, arrivals),
        null_rates=dict(null_rates[:_MAX_NULL_FIELDS]),
        null_field_count=len(null_rates),
        kept=kept,
    )
    (release / FILE).write_bytes(msgspec.json.encode(profile))


def _sources(warehouse: Connection, arrivals: Mapping[str, LoadedSource]) -> dict[str, SourceFigures]:
    """Return each source's row counts and newest data, leaving out what a rollback or a retraction has undone."""
    batches = warehouse.execute(f"""
        with standing as (
            select source, batches.clock, row_count,
                digest is distinct from lag(digest) over (partition by source order by batches.clock) as differs
            from history.batches, inputs.build
            where retracted_at is null and batches.clock <= coalesce(restore_to, batches.clock)
        )
        select source, max(clock), max(clock) filter (differs), list([clock, row_count] order by clock)[-{KEPT_BUILDS}:]
        from standing group by source
    """).fetchall()
    stated = dict(
        warehouse.execute(f"""
        select source, max(stated) from (
            select source, updated_at as stated from served_entities where valid_to = {FOREVER}
            union all select source, happened_at from served_events where valid_to = {FOREVER}
        ), inputs.build
        where stated <= coalesce(restore_to, clock) group by source
    """).fetchall()
    )
    builds = sorted({clock for *_, counts in batches for clock, _ in counts})[-KEPT_BUILDS:]
    return {
        name: SourceFigures(
            stated.get(name) or (arrivals[name].newest if arrivals[name].newest <= last else changed),
            _at_each_build(counts, builds),
        )
        for name, last, changed, counts in sorted(batches)
        if name in arrivals
    }


def _at_each_build(counts: list[list[int]], builds: list[int]) -> list[Reading]:
    """Return the row count at each build. A source whose change waits for approval keeps its earlier count."""
    return [
        Reading(build, earlier[-1])
        for build in builds
        if (earlier := [rows for clock, rows in counts if clock <= build])
    ]


def _null_rates(warehouse: Connection, plan: Plan, kept: KeptRows) -> list[tuple[str, list[Reading]]]:
    """Return the null rates of the fields that have been empty anywhere, those that moved most first."""
    fields = [f"{name}.{field}" for name, shape in plan.types.items() for field in shape.fields]
    query = """
        select name, list((clock, rate) order by clock)
        from (select *, empty_count / row_count as rate from history.empty_rates)
        where kind = 'field' and list_contains(?::varchar[], name)
            and clock <= (select coalesce(restore_to, clock) from inputs.build)
        group by name
    """
    found = {name: [Reading(*one) for one in rates] for name, rates in warehouse.execute(query, [fields]).fetchall()}
    if "entity" in kept.counts:  # what is served is then the data of no single build
        for name, reading in _served_null_rates(warehouse, plan):
            found.setdefault(name, []).append(reading)
    values = {name: [one.value for one in readings] for name, readings in found.items()}
    spreads = sorted((min(rates) - max(rates), name) for name, rates in values.items() if max(rates) > 0)
    return [(name, found[name]) for _, name in spreads]


def _served_null_rates(warehouse: Connection, plan: Plan) -> Iterator[tuple[str, Reading]]:
    """Measure each field's null rate in the candidate's own entities."""
    query = f"""
        select field, any_value(clock), avg((coalesce(kind, 'NULL') = 'NULL')::int)
        from (
            select unnest($1::varchar[]) as field, unnest(json_type(record, $2::varchar[])) as kind
            from nodes where type = $3 and valid_to = {FOREVER}
        ), inputs.build
        group by field
    """
    for name, shape in plan.types.items():
        if fields := list(shape.fields):
            pointers = ["/" + field.replace("~", "~0").replace("/", "~1") for field in fields]
            for field, clock, rate in warehouse.execute(query, [fields, pointers, name]).fetchall():
                yield f"{name}.{field}", Reading(clock, rate)


def _weights(warehouse: Connection, plan: Plan) -> list[Weight]:
    link = 'events, cause, effect, within_us, "by", "value"'
    query = f"""
        with shown as (from latest_weights order by drift desc, informative desc, trials desc, {link} limit $3),
        trends as (
            select {link}, list((learned_at, weight, low, high) order by learned_at)[-{KEPT_BUILDS}:] as trend
            from history.weights semi join shown using ({link}) group by all
        )
        select events, cause, effect, "within",
            if("by" = '', '', "by" || ' = ' || if(list_contains($1::int[], rule), $2, "value")),
            trials, hits, weight, low, high, drift, carried, trend
        from shown inner join trends using ({link}) order by {link}
    """
    rows = warehouse.execute(query, [Redactor(plan).splits, HIDDEN, _MAX_WEIGHTS]).fetchall()
    return [
        replace(Weight(*row), readings=[Reading(*one) for one in trend if one[1] is not None]) for *row, trend in rows
    ]
