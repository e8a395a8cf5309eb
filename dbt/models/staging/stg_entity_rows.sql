{% set plan = mapping() %}

with mentions as (
    select unnest([start_id, end_id]) as id, source from {{ ref('stg_edge_rows') }}
    union all
    select entity_id, source from {{ ref('stg_event_rows') }} where {{ is_event() }}
)

-- A type with no source has the keys that relations and events name.
select id, split_part(id, ':', 1) as type, '{}' as record, null::bigint as updated_at, min(source) as source
from mentions
where false {%- for type in plan.types.values() if not type.source %} or starts_with(id, {{ literal(type.name ~ ':') }}){% endfor %}
group by id

{% for type in plan.types.values() if type.source %}
{% set kinds = plan.kinds[type.source] %}
union all
select
    {{ as_id(type.name, type.key, kinds) }},
    {{ literal(type.name) }},
    {{ as_record(type.columns, kinds) }},
    {{ as_instant(type.updated_at, kinds[type.updated_at], plan.timezone) if type.updated_at else 'null' }},
    {{ literal(type.source) }}
from {{ landed(plan, type.source) }}
{{ where_not_erased(as_id(type.name, type.key, kinds)) }}
{% endfor %}
