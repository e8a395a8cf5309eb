with types as (
    select * from {{ source('inputs', 'types') }}
),

entities as (
    select id, type, record, {{ validity() }} from {{ ref('entity_versions') }}
),

edges as (
    select id, relation, start_id, end_id, record, {{ validity() }} from {{ ref('edge_versions') }}
),

-- Whatever a rule can be filled from, in each version of a row.
access_values as (
    select
        'entity' as kind,
        id,
        list_transform(access_pointers, lambda pointer: record ->> pointer)::varchar as access,
        valid_from
    from entities
    inner join types using (type)
    where id in (select id from entities where valid_to < {{ forever() }})
    union all
    select 'edge', id::varchar, record, valid_from from edges
    where id in (select id from edges where valid_to < {{ forever() }})
    union all
    select 'event', id::varchar, record, epoch_us(valid_from) from {{ ref('event_versions') }}
    where id in (select id from {{ ref('event_versions') }} where valid_to is not null)
    union all
    select 'document', document_id, record, epoch_us(valid_from) from {{ ref('document_versions') }}
),

refilled as (
    select kind, id, valid_from as changed_at
    from access_values
    qualify access != lag(access) over (partition by kind, id order by valid_from)
),

-- The edges through which an entity borrows its rule.
borrowing as (
    select ends.*
    from (select id, relation, unnest([start_id, end_id]) as entity_id, valid_from, valid_to from edges) as ends
    inner join types on relation = types.like_relation and split_part(entity_id, ':', 1) = types.type
),

lifetimes as (
    select id as entity_id, min(valid_from) as created_at, max(valid_to) as deleted_at
    from entities
    where type in (select type from types where like_relation is not null)
    group by id
),

relinked as (
    select
        entity_id,
        max(greatest(
            if(valid_from > created_at, valid_from, null), if(valid_to < deleted_at, valid_to, null)
        )) as changed_at
    from borrowing
    inner join lifetimes using (entity_id)
    group by entity_id
    having changed_at is not null
),

-- Where a live event has set who may see a row, any later word of the source may have overruled it.
overruled as (
    select id as entity_id, max(valid_from) as changed_at
    from entities
    where id in (
        select change ->> 'entity'
        from {{ source('history', 'live_events') }}
        inner join types on split_part(change ->> 'entity', ':', 1) = types.type
        where list_has_any(json_keys(change, '$.set'), deciding_columns)
    )
    group by id
),

reassigned as (
    select * from relinked
    union all
    select * from overruled
)

select * from refilled
union all
select 'entity', entity_id, changed_at from reassigned
union all
select 'edge', id::varchar, changed_at from borrowing inner join reassigned using (entity_id)
