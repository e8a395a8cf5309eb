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
        count(*) filter (is_now) as entity_count,
        count(*) filter (is_now and coalesce(kind, 'NULL') = 'NULL') as null_count,
        avg((kind = 'NULL')::int) filter (was_earlier) as earlier_null_rate,
        coalesce(min(id, 1000) filter (is_now and kind = 'NULL' and not was_earlier), []) as null_keys
    from cells
    group by type, field
)

select
    counted.*,
    null_count / nullif(entity_count, 0) as null_rate,
    greatest(10, floor(entity_count * (coalesce(earlier_null_rate, 1) + max_rise)))::bigint as most_null_count
from counted
cross join {{ source('limits', 'quality') }}
