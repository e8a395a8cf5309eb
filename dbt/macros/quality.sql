{#
    The share of entities that lacked each field, edge or reference before the current warning, if there is one.
    A build that warns passes the earlier rate on, so the warning lasts for as long as its cause.
#}
{% macro usual_rates(kind) -%}
    (
        select name, arg_max(usual_rate, empty_rates.clock) as usual_rate
        from {{ source('history', 'empty_rates') }} as empty_rates
        cross join {{ source('inputs', 'build') }}
        where kind = '{{ kind }}' and empty_rates.clock <= coalesce(restore_to, empty_rates.clock)
        group by name
    )
{%- endmacro %}
