with versions as (
    select id, list_transform(open_pointers, lambda pointer: record -> pointer)::varchar as shown, valid_from, valid_to
    from {{ ref('served_entities') }}
    inner join {{ source('inputs', 'types') }} using (type)
    anti join {{ source('amended', 'replaced_entities') }} using (id)
    where open_pointers is not null
        and updated_at is null
        and id in (select id from {{ ref('served_entities') }} where valid_to < {{ forever() }})
),

seamed as (
    select id, valid_from, valid_from = lag(valid_to) over life and shown = lag(shown) over life as continues
    from versions
    window life as (partition by id order by valid_from)
)

select
    id,
    valid_from,
    max(if(continues, null, valid_from)) over (partition by id order by valid_from) as open_at,
    false as open_live
from seamed

union all by name
select * from {{ source('amended', 'open_times') }}
