{% macro edge_id() -%}
    md5(json_array(relation, start_id, end_id))::uuid
{%- endmacro %}

{% macro event_id() -%}
    md5(json_array(log, entity_id, activity, happened_at))::uuid
{%- endmacro %}

{% macro is_event() -%}
    {{ not_erased('entity_id') }} and activity is not null and happened_at is not null
{%- endmacro %}

{# True for an id that is not null and not erased. The journal knows an erased id only by its keyed hash. #}
{% macro not_erased(column) -%}
    ({{ column }} is not null
    {%- if single_value('select count(*) from inputs.erasures') %}
        and inputs.seal({{ column }}) not in (select seal from inputs.erasures)
    {%- endif %})
{%- endmacro %}
