# Blanks alone warn only where there are more than usual, since a reference may be optional.
table: reference_health
expectations:
  - type: expect_column_values_to_be_between
    kwargs: {column: is_broken, max_value: 0}
    severity: warning
    description: Every edge has both its ends.
    failure: Some rows name an entity that does not exist, or none.
    keys: unlinked_keys
    message: >-
      {unlinked_count} {type} entities are missing a {relation} link to {target_type}: {found_in} names {causes},
      such as {examples}.
