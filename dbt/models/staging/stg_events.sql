select
    {{ event_id() }} as id,
    log,
    entity_id,
    activity,
    happened_at,
    unnest(min({'origin': origin, 'record': record, 'source': source}))
from {{ ref('stg_event_rows') }}
where {{ is_touched('event') }} and {{ is_event() }}
group by log, entity_id, activity, happened_at
