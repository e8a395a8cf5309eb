# At any time, one version holds.
table: version_health
expectations:
  - type: expect_column_values_to_be_between
    kwargs: {column: overlap_count, max_value: 0}
    severity: critical
    description: The versions of an entity never overlap.
    failure: Some entities have two versions at one time.
    keys: overlap_keys
    message: "{overlap_count} entities have two versions at one time. History may be damaged; restore it from a backup."
  - type: expect_column_values_to_be_between
    kwargs: {column: cycle_count, max_value: 0}
    severity: critical
    description: No version supersedes itself, however indirectly.
    failure: SUPERSEDES edges form a cycle.
    keys: cycle_keys
    message: "{cycle_count} entities lie on or lead to a cycle of SUPERSEDES edges. Remove the edge that closes it."
