with keyed as (
    select * from {{ ref('stg_entity_rows') }} where {{ is_touched('entity') }} -- history has only one of the rows
),

repeated as (
    select id, source, min(record) as first_record, max(record) as last_record, count(*) as row_count
    from keyed
    where {{ not_erased('id') }}
    group by id, source
    having first_record != last_record or min(updated_at) != max(updated_at)
)

select
    source,
    id,
    row_count,
    list_filter(
        json_keys(first_record),
        lambda name: json_extract(first_record, {{ pointer('name') }}) != json_extract(last_record, {{ pointer('name') }})
    ) as differing_columns
from repeated
