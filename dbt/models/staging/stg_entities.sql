-- A repeated key would be repeated in the snapshot. `key_health` reports the repeats that differ.
select
    id,
    type,
    min(record) as record,
    max(updated_at) as updated_at,
    source
from {{ ref('stg_entity_rows') }}
where {{ is_touched('entity') }} and {{ not_erased('id') }}
group by id, type, source
