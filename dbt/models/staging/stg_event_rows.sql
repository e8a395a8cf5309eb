{% set plan = mapping() %}

select
    null::varchar as log,
    null::varchar as entity_id,
    null::varchar as activity,
    null::bigint as happened_at,
    null::varchar as origin,
    null::varchar as record,
    null::varchar as source
where false

{% for step in plan.steps %}
{% set kinds = plan.kinds[step.source] %}
union all
select
    {{ literal(step.log) }},
    {{ as_id(step.entity.type, step.entity.key, kinds) }},
    {{ as_text(step.activity, kinds[step.activity]) if step.named_by_column else literal(step.activity) }},
    {{ as_instant(step.time, kinds[step.time], plan.timezone) }},
    {{ literal(step.origin) }},
    {{ as_record(step.columns, kinds) }},
    {{ literal(step.source) }}
from {{ landed(plan, step.source) }}
{{ where_not_erased(as_id(step.entity.type, step.entity.key, kinds)) }}
{% if not step.named_by_column %}
    and {{ as_instant(step.time, kinds[step.time], plan.timezone) }} is not null -- the step has not happened yet
{% endif %}
{% endfor %}
