"""Measuring a candidate's marts for its profile."""

from pathlib import Path

import msgspec

from packhouse.core.access_rules import HIDDEN
from packhouse.core.times import FOREVER
from packhouse.pipeline.check.redaction import Redactor
from packhouse.pipeline.model import weight_history
from packhouse.pipeline.model.warehouse import Connection
from packhouse.pipeline.report.release_profile import FILE, Change, Link, Profile, Weight
from packhouse.release.plan import Plan

_MAX_WEIGHTS = 200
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


def write(warehouse: Connection, plan: Plan, changed: list[Change], release: Path) -> None:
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
    profile = Profile(
        types=dict.fromkeys(plan.types, 0) | {name: count for name, count, _ in types if name in plan.types},
        links=[Link(*link, counted.get(link, 0)) for link in mapped],
        changes=changed,
        weights=_weights(warehouse.register("latest_weights", latest), plan) if len(latest) else [],
        weight_count=len(latest),
        sample={name: sample for name, _, sample in sorted(types) if name in plan.types},
    )
    (release / FILE).write_bytes(msgspec.json.encode(profile))


def _weights(warehouse: Connection, plan: Plan) -> list[Weight]:
    link = 'events, cause, effect, within_us, "by", "value"'
    query = f"""
        with shown as (from latest_weights order by drift desc, informative desc, trials desc, {link} limit $3),
        trends as (
            select {link}, list(weight order by learned_at)[-30:] as trend
            from history.weights semi join shown using ({link}) group by all
        )
        select events, cause, effect, "within",
            if("by" = '', '', "by" || ' = ' || if(list_contains($1::int[], rule), $2, "value")),
            trials, hits, weight, low, high, drift, carried, trend
        from shown inner join trends using ({link}) order by {link}
    """
    rows = warehouse.execute(query, [Redactor(plan).splits, HIDDEN, _MAX_WEIGHTS]).fetchall()
    return [Weight(*row) for row in rows]
