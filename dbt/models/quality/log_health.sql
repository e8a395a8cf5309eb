with events as (
    select
        log,
        source,
        if({{ not_erased('entity_id') }}, entity_id, null) as id,
        entity_id is null or activity is null or happened_at is null as incomplete,
        entity_id not in (select nodes.id from {{ ref('nodes') }} as nodes where valid_to = {{ forever() }}) as unknown
    from {{ ref('stg_event_rows') }}
    where not {{ is_held() }}
)

select
    log,
    source,
    count(*) as event_count,
    count(*) filter (incomplete) as incomplete_count,
    count(id) filter (unknown) as unplaced_count,
    coalesce(min(distinct id, 1000) filter (incomplete), []) as incomplete_keys,
    coalesce(min(distinct id, 1000) filter (unknown), []) as unplaced_keys
from events
group by log, source
