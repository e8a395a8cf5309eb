with lost as (
    select source, min(id, 1000) as lost_keys
    from {{ ref('served_entities') }}
    inner join {{ source('inputs', 'build') }} on valid_to = clock
    where id not in (select id from {{ ref('stg_entities') }})
    group by source
),

counted as (
    select
        source,
        row_count,
        earlier_row_count,
        coalesce(lost_keys, []) as lost_keys,
        -- In a small table, two rows are a large share and still no sign of a broken extract. Losing all of them is.
        case
            when max_loss >= 1 or earlier_row_count = 0 then 0
            else greatest(1, earlier_row_count - greatest(2, floor(earlier_row_count * max_loss)))::bigint
        end as least_row_count
    from {{ source('inputs', 'sources') }}
    left join lost using (source)
),

-- A source that is made from a cut-off one shrinks with it, and is reported with it.
shrunk_with as (
    select
        cause.source as cause,
        effect.source as effect,
        effect.lost_keys,
        effect.earlier_row_count - effect.row_count as lost_count
    from counted as cause
    inner join {{ source('limits', 'origins') }} using (source)
    inner join counted as effect on list_contains(derived, effect.source)
    where cause.row_count < cause.least_row_count and effect.row_count < effect.least_row_count
),

effects as (
    select
        cause as source,
        string_agg(lost_count || ' from ' || replace(effect, 'doc:', ''), ', ' order by effect) as names,
        flatten(list(lost_keys order by effect)) as derived_keys
    from shrunk_with
    group by cause
)

select
    replace(source, 'doc:', '') as source,
    row_count,
    earlier_row_count,
    (lost_keys || coalesce(derived_keys, []))[:1000] as lost_keys,
    least_row_count,
    greatest(0, earlier_row_count - row_count) as lost_count,
    (row_count < least_row_count and counted.source not in (select effect from shrunk_with))::int as is_cut_off,
    location,
    coalesce(', and so from what is made of it (' || names || ')', '') as also_from
from counted
left join {{ source('limits', 'origins') }} using (source)
left join effects using (source)
