# Every entity has one row. See docs/checks.md for the form of this file.
table: key_health
expectations:
  - type: expect_column_values_to_be_between
    kwargs: {column: conflict_count, max_value: 0}
    severity: critical
    description: No key is repeated with different values.
    failure: A key is repeated with different values.
    keys: conflict_keys
    message: >-
      Source {source} repeats {conflict_count} key(s) of {type} with different values: {examples}.
      Add a column to entities.{type}.key, or keep one row for each key with a `sql` source.
  - type: expect_column_values_to_be_between
    kwargs: {column: empty_count, max_value: 0}
    severity: critical
    description: Every row has a key.
    failure: Some rows have no key.
    message: >-
      Source {source} has {empty_count} row(s) with nothing in {key_columns}, the key of {type}.
      Fill them in, or leave them out with a `sql` source.
