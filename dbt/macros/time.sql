{# dbt would stamp versions with the wall clock in the machine's zone. They take the build's clock, in UTC. #}
{% macro duckdb__snapshot_get_time() -%}
    (select make_timestamp(clock) from warehouse.inputs.build)
{%- endmacro %}

{# The end of whatever has not ended. #}
{% macro forever() -%}
    4611686018427387904
{%- endmacro %}

{# A snapshot's validity as microseconds. #}
{% macro validity() -%}
    epoch_us(valid_from) as valid_from,
    coalesce(epoch_us(valid_to), {{ forever() }}) as valid_to
{%- endmacro %}

{# The versions that hold now or held at the last build, and which of the two. #}
{% macro now_or_earlier(versions) -%}
    (
        select
            versions.*,
            valid_to = {{ forever() }} as is_now,
            valid_from <= compare_from and compare_from < valid_to as was_earlier
        from {{ versions }} as versions
        cross join {{ source('inputs', 'build') }}
        where is_now or was_earlier
    )
{%- endmacro %}
