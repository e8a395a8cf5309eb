with linked as (
    select id, bool_or(is_now) as is_linked, bool_or(was_earlier) as was_linked
    from (select unnest([start_id, end_id]) as id, is_now, was_earlier from {{ now_or_earlier(ref('edges')) }})
    group by id
),

-- The mart's replayed entities are cited to their type's source, so this looks at the snapshot's.
uncited as (
    select id
    from {{ ref('served_entities') }}
    where valid_to = {{ forever() }} and (source is null or batch is null or trust is null)
),

related as (
    select type from {{ source('limits', 'ends') }}
),

present as (
    select
        id,
        type,
        was_earlier,
        is_now,
        is_now and id in (from uncited) as unsourced,
        is_now and type in (from related) and is_linked is not true as orphan,
        type in (from related) and was_linked is not true as was_orphan
    from {{ now_or_earlier(ref('nodes')) }}
    left join linked using (id)
),

counted as (
    select
        type,
        count(*) filter (is_now) as entity_count,
        count(*) filter (unsourced) as unsourced_count,
        count(*) filter (orphan) as orphan_count,
        avg(was_orphan::int) filter (was_earlier) as earlier_orphan_rate,
        coalesce(min(id, 3) filter (orphan), []) as examples,
        coalesce(min(id, 1000) filter (orphan), []) as orphan_keys,
        coalesce(min(id, 1000) filter (unsourced), []) as unsourced_keys
    from present
    group by type
)

select
    counted.* replace (array_to_string(examples, ', ') as examples),
    if(list_contains(accepted, type), 1, coalesce(usual.usual_rate, earlier_orphan_rate, 1)) as usual_orphan_rate,
    round(100 * usual_orphan_rate)::int as usual_percent,
    -- A handful of orphans is a large share of a small type, and no sign of anything.
    greatest(10, floor(entity_count * (usual_orphan_rate + max_rise)))::bigint as most_orphan_count
from counted
left join {{ usual_rates('orphan') }} as usual on name = type
cross join {{ source('limits', 'quality') }}
