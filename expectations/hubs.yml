# A placeholder key, such as 0 or unknown, shows as a hub.
table: hub_health
expectations:
  - type: expect_column_pair_values_a_to_be_greater_than_b
    kwargs: {column_A: max_degree, column_B: largest_degree, or_equal: true}
    severity: warning
    description: No entity has more edges of one relation than max_degree.
    failure: An entity has more edges than max_degree.
    keys: hub_keys
    message: >-
      {examples} has {largest_degree} {relation} edges. If it is a placeholder, leave it out with a `sql` source. If
      it is real, raise quality.max_degree.
