with earlier as (
    {{ rows_before_hold('edge', ref('stg_edges')) }}
),

deleted_entities as (
    select id from {{ ref('held_entities') }}
    except
    select id from {{ ref('stg_entities') }}
),

-- Removing an edge that `like` follows takes access away, so it does not wait. Deleting its entity as well does.
revoked as (
    select ends.id
    from (select id, relation, unnest([start_id, end_id]) as entity_id from earlier) as ends
    inner join {{ source('inputs', 'types') }} on relation = like_relation and split_part(entity_id, ':', 1) = type
    where ends.id not in (select id from {{ ref('stg_edges') }}) and entity_id not in (select id from deleted_entities)
)

-- An edge's record holds only what its rule reads.
select
    earlier.* replace (
        coalesce(arrived.record, earlier.record) as record,
        coalesce(arrived.origin, earlier.origin) as origin
    )
from earlier
left join {{ ref('stg_edges') }} as arrived using (id)
anti join revoked using (id)
