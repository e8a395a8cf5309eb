-- `proposed` already lists the held documents.
{{ config(post_hook='insert into proposed select * from {{ this }}') }}

{% set event_time = "strftime(make_timestamp(happened_at), ' %Y-%m-%dT%H:%M:%SZ')" %}
{% for kind, name, held, staged in [
    ('entity', 'id', ref('held_entities'), ref('stg_entities')),
    ('edge', "start_id || ' -' || relation || '-> ' || end_id", ref('held_edges'), ref('stg_edges')),
    ('event', "entity_id || ' ' || activity || " ~ event_time, ref('held_events'), ref('stg_events')),
] %}
select
    coalesce(arrived.source, held.source) as source,
    '{{ kind }}' as kind,
    coalesce(arrived.name, held.name) as id,
    held.record as before,
    arrived.record as after
from (select *, {{ name }} as name from {{ held }}) as held
full join (select *, {{ name }} as name from {{ staged }} where {{ is_held() }}) as arrived using (id)
where held.record is distinct from arrived.record
{{ 'union all' if not loop.last }}
{% endfor %}
