with earlier as (
    {{ rows_before_hold('event', ref('stg_events')) }}
)

-- An event's record holds what its rule reads, and a change of access never waits.
select
    earlier.* replace (
        coalesce(arrived.record, earlier.record) as record,
        coalesce(arrived.origin, earlier.origin) as origin
    )
from earlier
left join {{ ref('stg_events') }} as arrived using (id)
