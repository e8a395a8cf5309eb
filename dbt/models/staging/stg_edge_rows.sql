{{ config(materialized='view') }}
{% set plan = mapping() %}

with named as (
    select
        null::varchar as relation,
        null::varchar as start_id,
        null::varchar as end_id,
        null::varchar as origin,
        null::varchar as record,
        null::varchar as source
    where false

    {% for relation in plan.relations %}
    {% set kinds = plan.kinds[relation.source] %}
    union all
    select
        {{ literal(relation.type) }},
        {{ as_id(relation.start.type, relation.start.key, kinds) }},
        {{ as_id(relation.end.type, relation.end.key, kinds) }},
        {{ literal(relation.origin) }},
        {{ as_record(relation.columns, kinds) }},
        {{ literal(relation.source) }}
    from {{ landed(plan, relation.source) }}
    {% endfor %}
)

select * from named where {{ not_erased('start_id') }} and {{ not_erased('end_id') }}
