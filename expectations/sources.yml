# An empty or cut-off extract is not a mass deletion.
table: source_health
expectations:
  - type: expect_column_values_to_be_between
    kwargs: {column: is_cut_off, max_value: 0}
    severity: critical
    description: No source has suddenly lost its rows.
    failure: A source has lost too many rows.
    keys: lost_keys
    message: >-
      {source} has {row_count} row(s), and had {earlier_row_count}: {lost_count} are gone from {location}{also_from}.
      The extract may be cut off, so export it again. Only if the rows were really deleted,
      run `packhouse build --allow-loss {source}`.
  - type: expect_column_values_to_be_between
    kwargs: {column: row_count, min_value: 1}
    severity: warning
    description: Every source has rows.
    failure: A source is empty.
    message: "{source} is empty."
