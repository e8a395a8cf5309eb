name: packhouse
profile: packhouse

flags:
  send_anonymous_usage_stats: false

models:
  packhouse:
    staging:
      +materialized: table
    held:
      +materialized: table
    served:
      +materialized: view
    marts:
      +materialized: view
    quality:
      +materialized: table

snapshots:
  packhouse:
    +database: history
    +unique_key: id
    +strategy: check
    +hard_deletes: invalidate
    +snapshot_meta_column_names:
      dbt_valid_from: valid_from
      dbt_valid_to: valid_to
