# Some orphans are normal, such as a customer with no order. A sudden rise is not.
table: type_health
expectations:
  - type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs: {column_A: most_orphan_count, column_B: orphan_count, or_equal: true}
    severity: warning
    description: The share of orphans has not jumped.
    failure: More entities than usual have no edge.
    keys: orphan_keys
    message: >-
      {orphan_count} of {entity_count} {type} entities have no edge, such as {examples}. It was {usual_percent}%
      before. If it is meant, add {type} to quality.accept_empty.
  - type: expect_column_values_to_be_between
    kwargs: {column: unsourced_count, max_value: 0}
    severity: critical
    description: Every entity has its source, batch and trust grade.
    failure: Some entities cannot be cited.
    keys: unsourced_keys
    message: >-
      {unsourced_count} {type} entities cannot be cited, as their source, batch or trust grade is missing. History may
      be damaged; restore it from a backup.
