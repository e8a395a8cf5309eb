-- `EntityState` gives the same times to the entities that live events touch. A column that is absent is empty.
with versions as (
    select
        id,
        list_transform(open_pointers, lambda pointer: coalesce(record -> pointer, 'null'))::varchar as shown,
        updated_at,
        valid_from,
        valid_to
    from {{ ref('served_entities') }}
    inner join {{ source('inputs', 'types') }} using (type)
    anti join {{ source('amended', 'replaced_entities') }} using (id)
    where open_pointers is not null
        and id in (select id from {{ ref('served_entities') }} where valid_to < {{ forever() }})
),

seamed as (
    select *, valid_from = lag(valid_to) over life and shown = lag(shown) over life as continues
    from versions
    window life as (partition by id order by valid_from)
)

select
    id,
    valid_from,
    max(if(continues, null, valid_from)) over (partition by id order by valid_from) as open_at,
    false as open_live
from seamed
qualify updated_at is null

union all by name
select * from {{ source('amended', 'open_times') }}
