{# Keeps an erased row out of the staging tables, which stay on disk between a scheduler's tasks.
   A row with no id passes, for the checks to count. #}
{% macro where_not_erased(id) -%}
    where (({{ id }}) is null or {{ not_erased('(' ~ id ~ ')') }})
{%- endmacro %}
