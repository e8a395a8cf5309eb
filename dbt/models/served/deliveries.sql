with versions as (
    select * from {{ ref('served_entities') }}
),

-- A row that is gone has no type here, so that it is dated by its whole source: any table of a join can remove it.
delivered as (
    select id, split_part(id, ':', 1) as type, source, valid_from as clock, record, updated_at from versions
    union all
    select id, null, source, valid_to, null, null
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
),

retracted_builds as (
    select clock, min(retracted_at) as first_retracted_at from {{ source('inputs', 'retractions') }} group by clock
)

-- An entity with no source exists while an edge or an event names it. So it outlasts the retracted batch that first
-- named it if another names it too, and it returns with the edges and events that a retracted batch removed.
select
    id,
    clock,
    record,
    updated_at,
    case
        when id not in (from still_named) then retracted_at
        when record is null then coalesce(retracted_at, first_retracted_at)
    end as retracted_at,
    coalesce(row_extracted_at, extracted_at) as extracted_at,
    column_extracts
from delivered
left join {{ source('history', 'extracts') }} using (source, clock)
left join {{ source('history', 'type_extracts') }} using (type, clock)
left join {{ source('inputs', 'retractions') }} using (source, clock)
left join retracted_builds using (clock)
