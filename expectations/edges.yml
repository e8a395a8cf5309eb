# A column that arrives empty, or keys in a new format, cut the graph while every row is still there.
table: edge_loss
expectations:
  - type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs: {column_A: edge_count, column_B: least_edge_count, or_equal: true}
    severity: critical
    description: No relation has suddenly lost its edges.
    failure: A relation has lost too many edges.
    keys: unlinked_keys
    message: >-
      {relation} has {edge_count} edge(s), and had {earlier_edge_count}. Look for an empty key column in {location},
      and export it again. Only if they were really removed, run `packhouse build --allow-loss {source}`.
  - type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs: {column_A: connected_count, column_B: least_connected_count, or_equal: true}
    severity: critical
    description: No relation has suddenly stopped connecting.
    failure: A relation's edges no longer connect.
    message: >-
      {connected_count} {relation} edge(s) have both their ends, and {earlier_connected_count} had. Look for keys in a
      new format in {location}, and export it again. Only if that is meant,
      run `packhouse build --allow-loss {source}`.
