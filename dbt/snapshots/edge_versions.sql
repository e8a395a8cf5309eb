{% snapshot edge_versions %}
{{ config(check_cols=['origin', 'record', 'source', 'trust'], meta={'kind': 'edge'}) }}
-- depends_on: {{ ref('stg_touched') }}

select staged.*, sources.batch, sources.trust
from {{ rows_to_snapshot(ref('stg_edges'), ref('held_edges')) }} as staged
inner join {{ source('inputs', 'sources') }} as sources using (source)

{% endsnapshot %}
