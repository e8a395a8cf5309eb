with versions as (
    select id, type, record, is_now, was_earlier from {{ now_or_earlier(ref('nodes')) }}
),

cells as (
    {% for type in mapping().types.values() if type.fields %}
    select
        id,
        type,
        is_now,
        was_earlier,
        unnest([{% for field in type.fields %}{{ literal(field) }}, {% endfor %}]) as field,
        unnest(json_type(record, [
            {%- for field in type.fields %}{{ literal('/' ~ field | replace('~', '~0') | replace('/', '~1')) }}, {% endfor -%}
        ])) as kind
    from versions
    where type = {{ literal(type.name) }}
    union all
    {% endfor %}
    select null::varchar as id, null::varchar as type, true as is_now, true as was_earlier, '' as field, '' as kind
    where false
),

counted as (
    select
        type,
        field,
        type || '.' || field as name,
        count(*) filter (is_now) as entity_count,
        count(*) filter (is_now and coalesce(kind, 'NULL') = 'NULL') as null_count,
        avg((kind = 'NULL')::int) filter (was_earlier) as earlier_null_rate,
        coalesce(min(id, 1000) filter (is_now and coalesce(kind, 'NULL') = 'NULL'), []) as null_keys
    from cells
    group by type, field
)

select
    counted.*,
    null_count / nullif(entity_count, 0) as null_rate,
    types.source,
    if(list_contains(accepted, name), 1, coalesce(usual.usual_rate, earlier_null_rate, 1)) as usual_null_rate,
    round(100 * usual_null_rate)::int as usual_percent,
    greatest(10, floor(entity_count * (usual_null_rate + max_rise)))::bigint as most_null_count
from counted
left join {{ source('inputs', 'types') }} as types using (type)
left join {{ usual_rates('field') }} as usual using (name)
cross join {{ source('limits', 'quality') }}
