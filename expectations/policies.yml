# These only warn, since a policy may be published ahead of its start.
table: policy_health
expectations:
  - type: expect_column_values_to_be_between
    kwargs: {column: lapsed, max_value: 0}
    severity: warning
    description: Every CONSTRAINS edge leads to a policy with a version in force.
    failure: A policy has no version in force.
    message: >-
      The policy {policy} constrains {constrains} and has no version in force, so decisions that read it give their
      unknown outcome. Add a version.
  - type: expect_column_values_to_be_between
    kwargs: {column: gap_count, max_value: 0}
    severity: warning
    description: No gap lies ahead between the versions of a policy.
    failure: A policy has a gap ahead between its versions.
    message: The policy {policy} has no version from {gap}. Move an expires_at or an effective_from.
