# An edge with a missing end is kept, and connects when that end arrives.
table: relation_health
expectations:
  - type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs: {column_A: most_dangling_count, column_B: dangling_count, or_equal: true}
    severity: critical
    description: No relation has more dangling edges than its max_dangling allows.
    failure: A relation has too many dangling edges.
    keys: missing_keys
    message: >-
      {dangling_count} of {edge_count} {relation} edges name an entity that does not exist, such as {examples},
      and the relation's max_dangling allows {most_dangling_count}.
