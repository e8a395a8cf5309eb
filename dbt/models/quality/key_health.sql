with rows_by_type as (
    select type, count(*) filter (id is null) as empty_count
    from {{ ref('stg_entity_rows') }}
    where not {{ is_held() }}
    group by type
),

-- History holds one row for a key, so a key with rows that differ is always touched.
repeated as (
    select type, id, min(record) as one, max(record) as other, count(*) as row_count
    from {{ ref('stg_entity_rows') }}
    where {{ is_touched('entity') }} and {{ not_erased('id') }} and not {{ is_held() }}
    group by type, id
    having one != other or min(updated_at) != max(updated_at)
),

conflicts as (
    select
        *,
        array_to_string(
            list_filter(json_keys(one), lambda name: (one -> ({{ pointer('name') }})) != (other -> ({{ pointer('name') }}))),
            ', '
        ) as differing
    from repeated
),

conflicts_by_type as (
    select
        type,
        count(*) as conflict_count,
        min(id || ' (' || row_count || ' rows differ in ' || if(differing = '', 'the time of update', differing) || ')', 5)
            as examples,
        min(id, 1000) as conflict_keys
    from conflicts
    group by type
)

select
    type,
    source,
    key_columns,
    coalesce(empty_count, 0) as empty_count,
    coalesce(conflict_count, 0) as conflict_count,
    coalesce(array_to_string(examples, '; '), '') as examples,
    coalesce(conflict_keys, []) as conflict_keys
from {{ source('inputs', 'types') }}
left join rows_by_type using (type)
left join conflicts_by_type using (type)
where source is not null
