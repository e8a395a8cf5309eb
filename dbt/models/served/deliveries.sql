with versions as (
    select * from {{ ref('served_entities') }}
),

delivered as (
    select id, source, valid_from as clock, record, updated_at from versions
    union all
    select id, source, valid_to, null, null
    from versions
    where valid_to < {{ forever() }} and (id, valid_to) not in (select (id, valid_from) from versions)
),

still_named as (
    select id
    from (
        select unnest([start_id, end_id]) as id from {{ ref('served_edges') }} where valid_to = {{ forever() }}
        union all
        select entity_id from {{ ref('served_events') }} where valid_to = {{ forever() }}
    )
    where {{ 'true' if single_value('select count(*) from inputs.retractions') else 'false' }}
        and split_part(id, ':', 1) in (select type from {{ source('inputs', 'types') }} where source is null)
)

-- An entity with no source outlasts the batch that first named it, if another one names it too.
select
    id,
    clock,
    record,
    updated_at,
    if(id in (from still_named), null, retracted_at) as retracted_at,
    extracted_at
from delivered
left join {{ source('history', 'extracts') }} using (source, clock)
left join {{ source('inputs', 'retractions') }} using (source, clock)
