# For a fixed limit on one field, add a suite of your own on null_rate.
table: field_health
expectations:
  - type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs: {column_A: most_null_count, column_B: null_count, or_equal: true}
    severity: warning
    description: No field has suddenly gone empty.
    failure: A field is emptier than usual.
    keys: null_keys
    message: >-
      {field} is empty in {null_count} of {entity_count} {type} entities, and was in {usual_percent}% before.
      Look at that column of {source}. If it is meant, add {name} to quality.accept_empty.
