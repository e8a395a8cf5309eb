{% set plan = mapping() %}
{# `packhouse check` runs this on history alone, which does not hold the rows whose reference is blank. #}
{% set has_sources = single_value("select count(*) from duckdb_schemas() where schema_name = 'landed'") %}

with present as (
    select id from {{ ref('nodes') }} where valid_to = {{ forever() }}
),

named as (
    select
        relation,
        origin,
        unnest(['start', 'end']) as side,
        unnest([end_id, start_id]) as id,
        unnest([start_id, end_id]) as target_id
    from {{ ref('edges') }}
    where valid_to = {{ forever() }}
),

blank as (
    select null::varchar as relation, null::varchar as origin, null::varchar as side, null::varchar as id
    where false
    {% for relation in plan.relations if has_sources %}
    {% set kinds = plan.kinds[relation.source] %}
    union all
    select
        {{ literal(relation.type) }},
        {{ literal(relation.origin) }},
        if(start_id is null, 'start', 'end'),
        coalesce(start_id, end_id)
    from (
        select
            {{ as_id(relation.start.type, relation.start.key, kinds) }} as start_id,
            {{ as_id(relation.end.type, relation.end.key, kinds) }} as end_id,
            {{ literal(relation.source) }} as source
        from {{ landed(plan, relation.source) }}
    )
    where (start_id is null) != (end_id is null)
        and {{ not_erased('coalesce(start_id, end_id)') }}
        and not {{ is_held() }}
    {% endfor %}
),

refs as (
    select *, target_id not in (from present) as is_dangling, false as is_blank from named
    union all
    select *, null, false, true from blank
),

counted as (
    select
        relation,
        origin,
        side,
        split_part(id, ':', 1) as type,
        split_part(any_value(target_id), ':', 1) as named_type,
        count(*) as row_count,
        count(*) filter (is_dangling) as dangling_count,
        count(*) filter (is_blank) as blank_count,
        count(distinct id) filter (is_dangling or is_blank) as unlinked_count,
        coalesce(min(id || ' → ' || target_id, 2) filter (is_dangling), []) as dangling_examples,
        coalesce(min(id, 1) filter (is_blank), []) as blank_examples,
        coalesce(list_sort(min(distinct id, 1000) filter (is_dangling)), []) as dangling_keys,
        coalesce(list_sort(min(distinct id, 1000) filter (is_blank)), []) as blank_keys
    from refs
    group by all
),

-- An edge that a live event made, or an earlier mapping, has no column.
described as (
    select
        counted.*,
        coalesce(mapped.target_type, named_type) as target_type,
        coalesce(mapped.source, '') as source,
        coalesce(mapped.key_columns, '') as key_columns,
        coalesce('the column ' || mapped.key_columns || ' of ' || location, 'live events or history') as found_in,
        mapped.source || '.' || mapped.key_columns as name
    from counted
    left join {{ source('limits', 'mapped_ends') }} as mapped using (relation, origin, side)
    left join {{ source('limits', 'origins') }} as origins on origins.source = mapped.source
),

judged as (
    select
        described.*,
        -- A column that was always filled in may have no blank. One that is optional may have a few more.
        case
            when list_contains(accepted, name) or usual_rate is null then row_count
            when usual_rate = 0 then 0
            else greatest(10, floor(row_count * (usual_rate + max_rise)))
        end::bigint as most_blank_count,
        usual_rate
    from described
    left join {{ usual_rates('reference') }} using (name)
    cross join {{ source('limits', 'quality') }}
)

select
    * exclude (named_type, dangling_examples, blank_examples, dangling_keys, blank_keys),
    (dangling_count > 0 or blank_count > most_blank_count)::int as is_broken,
    concat_ws(
        ', and ',
        if(dangling_count > 0, 'one that does not exist in ' || dangling_count || ' row(s)', null),
        if(blank_count > 0, 'none in ' || blank_count || ' row(s)', null)
    ) as causes,
    array_to_string(dangling_examples || list_transform(blank_examples, lambda id: id || ' → blank'), ', ') as examples,
    (dangling_keys || blank_keys)[:1000] as unlinked_keys
from judged
