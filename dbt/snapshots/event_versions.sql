{% snapshot event_versions %}
{{ config(check_cols=['origin', 'record', 'source', 'trust'], meta={'kind': 'event'}) }}
-- depends_on: {{ ref('stg_touched') }}

select staged.*, sources.batch, sources.trust
from {{ rows_to_snapshot(ref('stg_events'), ref('held_events')) }} as staged
inner join {{ source('inputs', 'sources') }} as sources using (source)

{% endsnapshot %}
