select
    {{ edge_id() }} as id,
    relation,
    start_id,
    end_id,
    unnest(min({'origin': origin, 'record': record, 'source': source}))
from {{ ref('stg_edge_rows') }}
where {{ is_touched('edge') }}
group by relation, start_id, end_id
