{# A cold source is held while its change waits for approval. History's rows then stand in for the ones that arrived. #}
{% macro is_held() -%}
    source in (select source from {{ source('inputs', 'sources') }} where is_held)
{%- endmacro %}

{# History's current rows from held sources, for the touched subjects. A row that another source now has is left out. #}
{% macro rows_before_hold(kind, staged) -%}
    select * exclude (batch, trust, valid_from, valid_to, dbt_scd_id, dbt_updated_at)
    from {{ source('history', kind ~ '_versions') }}
    where valid_to is null
        and {{ is_held() }}
        and {{ subject(kind) }} in (select subject from {{ ref('stg_touched') }} where kind = '{{ kind }}')
        and id not in (select id from {{ staged }} where not {{ is_held() }})
{%- endmacro %}

{# What a snapshot takes in. The `held` models are built only when a table source is held. #}
{% macro rows_to_snapshot(staged, held) -%}
    {%- if single_value("select count(*) from inputs.sources where is_held and not starts_with(source, 'doc:')") -%}
        (select * from {{ staged }} where not {{ is_held() }} union all by name select * from {{ held }})
    {%- else -%}
        {{ staged }}
    {%- endif -%}
{%- endmacro %}

{#
    Splits the `record` of each `id` into its top-level members, such as `"total":10.5`, as text.
    DuckDB's JSON functions would pass a long decimal through a double, and round it.
#}
{% macro record_members(records) -%}
    with tokens as (
        select id, unnest(found) as token, generate_subscripts(found, 1) as place
        from (
            select id, regexp_extract_all(record[2:-2], '"(?:[^"\\]|\\.)*"|[][}{,]|[^]["}{,]+') as found
            from {{ records }}
        )
    ),

    marked as (
        select
            *,
            token = ',' and 0 = sum((token in ('{', '['))::int - (token in ('}', ']'))::int) over so_far as is_separator
        from tokens
        window so_far as (partition by id order by place)
    )

    select
        id,
        member_number,
        arg_min(token, place)::json ->> '$' as name,
        string_agg(token, '' order by place) as member
    from (select *, sum(is_separator::int) over (partition by id order by place) as member_number from marked)
    where not is_separator
    group by id, member_number
{%- endmacro %}
