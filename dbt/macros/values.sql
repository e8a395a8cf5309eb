{# A column as text, spelled the same whatever kind of source it came from. #}
{% macro as_text(column, kind) -%}
    {%- if kind == 'timestamp' -%}
        replace(strftime({{ identifier(column) }}, '%Y-%m-%dT%H:%M:%S.%fZ'), '.000000Z', 'Z')
    {%- else -%}
        nullif(cast({{ identifier(column) }} as varchar), '')
    {%- endif -%}
{%- endmacro %}

{# 14 and 14.00 are one value, so that a column that gains a fraction does not change every row. #}
{% macro as_json(column, kind) -%}
    {%- if kind == 'decimal' -%}
        case when isfinite({{ identifier(column) }}::double)
            then regexp_replace(to_json({{ identifier(column) }})::varchar, '\.0+$', '')::json
        end
    {%- elif kind == 'nested' -%}
        case when not regexp_matches(to_json({{ identifier(column) }})::varchar, '[:,\[]-?(NaN|Infinity)[,\]}]')
            then to_json({{ identifier(column) }})
            else to_json({{ identifier(column) }}::varchar)
        end
    {%- elif kind in ('integer', 'boolean') -%}
        {{ identifier(column) }}
    {%- else -%}
        {{ as_text(column, kind) }}
    {%- endif -%}
{%- endmacro %}

{# `json_object` passes a fraction through a double, which keeps 15 digits. #}
{% macro is_too_long_for_double(column) -%}
    (starts_with(typeof({{ identifier(column) }}), 'DECIMAL')
        and length(trim(replace({{ identifier(column) }}::varchar, '.', ''), '-0')) > 15)
{%- endmacro %}

{% macro as_object(columns, kinds) -%}
    json_object(
        {%- for column in columns -%}
            {{ literal(column) }}, {{ as_json(column, kinds[column]) }}{{ ', ' if not loop.last }}
        {%- endfor -%}
    )::varchar
{%- endmacro %}

{# The rare row with a longer decimal is written one column at a time, so that it keeps every digit. #}
{% macro as_record(columns, kinds) -%}
    {%- set decimals = [] -%}
    {%- for column in columns if kinds[column] == 'decimal' -%}{%- do decimals.append(column) -%}{%- endfor -%}
    {%- if decimals -%}
        case when {% for column in decimals %}{{ is_too_long_for_double(column) }}{{ ' or ' if not loop.last }}{% endfor %}
        then '{' || concat_ws(','
            {%- for column in columns %},
                {% if column in decimals -%}
                    if({{ is_too_long_for_double(column) }},
                        to_json({{ literal(column) }})::varchar || ':'
                            || regexp_replace({{ identifier(column) }}::varchar, '(?:\.0+|(\.[0-9]*[1-9])0+)$', '\1'),
                        ({{ as_object([column], kinds) }})[2:-2])
                {%- else -%}
                    ({{ as_object([column], kinds) }})[2:-2]
                {%- endif %}
            {%- endfor %}) || '}'
        else {{ as_object(columns, kinds) }} end
    {%- else -%}
        {{ as_object(columns, kinds) }}
    {%- endif -%}
{%- endmacro %}

{# Microseconds since 1970. A date starts at midnight in the workspace's zone. The years 1 and 9999 are no time. #}
{% macro as_instant(column, kind, zone) -%}
    {%- if kind == 'date' -%}
        inputs.in_calendar(epoch_us(timezone({{ literal(zone) }}, {{ identifier(column) }}::timestamp)))
    {%- else -%}
        inputs.in_calendar(epoch_us({{ identifier(column) }}::timestamptz))
    {%- endif -%}
{%- endmacro %}

{# `Type:key`, or null where a part of the key is empty. #}
{% macro as_id(type_name, key, kinds) -%}
    {{ literal(type_name ~ ':') }}
    {%- for column in key %} || {{ "'|' || " if not loop.first }}
        {%- if key | length > 1 -%}
            replace(replace({{ as_text(column, kinds[column]) }}, '\', '\\'), '|', '\|')
        {%- else -%}
            {{ as_text(column, kinds[column]) }}
        {%- endif -%}
    {%- endfor -%}
{%- endmacro %}

{% macro pointer(column_name) -%}
    '/' || replace(replace({{ column_name }}, '~', '~0'), '/', '~1')
{%- endmacro %}
