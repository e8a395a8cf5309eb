{% snapshot entity_versions %}
{{ config(check_cols=['record', 'updated_at', 'source', 'trust'], meta={'kind': 'entity'}) }}
-- depends_on: {{ ref('stg_touched') }}

select staged.*, sources.batch, sources.trust
from {{ rows_to_snapshot(ref('stg_entities'), ref('held_entities')) }} as staged
inner join {{ source('inputs', 'sources') }} as sources using (source)

{% endsnapshot %}
