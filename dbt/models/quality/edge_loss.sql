-- It counts what the sources delivered: an edge that a live event removed is no sign of a bad extract.
with present as (
    select id, bool_or(is_now) as is_now, bool_or(was_earlier) as was_earlier
    from {{ now_or_earlier(ref('served_entities')) }}
    group by id
),

counted as (
    select
        relation,
        count(*) filter (edges.is_now) as edge_count,
        count(*) filter (edges.was_earlier) as earlier_edge_count,
        count(*) filter (edges.is_now and starts.is_now and ends.is_now) as connected_count,
        count(*) filter (edges.was_earlier and starts.was_earlier and ends.was_earlier) as earlier_connected_count,
        coalesce(min(start_id, 1000) filter (not edges.is_now), []) as unlinked_keys
    from {{ now_or_earlier(ref('served_edges')) }} as edges
    left join present as starts on starts.id = start_id
    left join present as ends on ends.id = end_id
    group by relation
),

-- Edges go with their rows, so a relation may lose as much as any source that it rests on. Where a source has
-- lost more than it may, its own check says so.
allowed as (
    select
        relation,
        greatest(max(max_edge_loss), max(max_loss), max((sources.row_count < least_row_count)::int)) as max_loss,
        min(source) filter (holds_edges) as source
    from {{ source('limits', 'ends') }}
    inner join {{ source('inputs', 'sources') }} as sources using (source)
    inner join {{ ref('source_health') }} using (source)
    cross join {{ source('limits', 'quality') }}
    group by relation
)

select
    counted.*,
    source,
    location,
    case
        when max_loss >= 1 or earlier_edge_count < 5 then 0
        else greatest(1, earlier_edge_count - greatest(5, floor(earlier_edge_count * max_loss)))::bigint
    end as least_edge_count,
    -- One deleted hub may take most edges with it. Keys in a new format take nearly all.
    if(max_loss >= 1 or earlier_connected_count < 20, 0, earlier_connected_count // 20) as least_connected_count
from counted
inner join allowed using (relation)
left join {{ source('limits', 'origins') }} using (source)
