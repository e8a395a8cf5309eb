{% set compared = {
    'entity': ['id', 'record', 'updated_at'],
    'edge': ['relation', 'start_id', 'end_id', 'origin', 'record'],
    'event': ['log', 'entity_id', 'activity', 'happened_at', 'origin', 'record'],
} %}

select null::varchar as kind, null::varchar as subject
where false

{% for kind, columns in compared.items() %}
{% set rows, sources = ref('stg_' ~ kind ~ '_rows'), source('inputs', 'sources') %}
{% set versions = source('history', kind ~ '_versions') %}
{% if has_history() %}
union all
select distinct '{{ kind }}', coalesce(arrived.{{ subject(kind) }}, known.{{ subject(kind) }})
from {{ rows }} as arrived
full join (
    -- A source's new grade of trust makes a new version of each of its rows.
    select versions.* replace (if(versions.trust = sources.trust, source, '') as source)
    from {{ versions }} as versions
    left join {{ sources }} as sources using (source)
    where valid_to is null
) as known
    on arrived.source = known.source
    {%- for column in columns %} and arrived.{{ column }} is not distinct from known.{{ column }}{% endfor %}
where arrived.source is null or known.source is null
{% endif %}
{% endfor %}
