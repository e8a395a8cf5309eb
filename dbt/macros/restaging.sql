{#
    A build stages and snapshots only the subjects that `stg_touched` names. A row's subject is the entity that it
    is about: for an edge, its start. The first build has nothing to compare with, and stages everything.
#}
{% macro has_history() %}
    {{ return(single_value('select count(*) from history.batches where clock < (select clock from inputs.build)')) }}
{% endmacro %}

{% macro subject(kind) -%}
    {{ {'entity': 'id', 'edge': 'start_id', 'event': 'entity_id'}[kind] }}
{%- endmacro %}

{% macro is_touched(kind) -%}
    {%- set touched = ref('stg_touched') -%}
    {%- if has_history() -%}
        {{ subject(kind) }} in (select subject from {{ touched }} where kind = '{{ kind }}')
    {%- else -%}
        true
    {%- endif -%}
{%- endmacro %}

{# dbt's own comparison, shown only the touched part of a snapshot. It would take the rest for deleted. #}
{% macro duckdb__snapshot_staging_table(strategy, source_sql, target_relation) -%}
    {%- set kind = config.get('meta', {}).get('kind') -%}
    {%- set compared = '(from ' ~ target_relation ~ ' where ' ~ is_touched(kind) ~ ')' if kind else target_relation -%}
    {{ dbt.default__snapshot_staging_table(strategy, source_sql, compared) }}
{%- endmacro %}
