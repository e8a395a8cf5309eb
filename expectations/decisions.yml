# One row for each entry of gates.decisions.
table: decision_health
expectations:
  - type: expect_column_values_to_be_between
    kwargs: {column: wrong, max_value: 0}
    severity: critical
    description: Every expected decision has its outcome.
    failure: A decision gives the wrong outcome.
    message: >-
      gates.decisions[{number}]: {decision} gives {outcome} ({reason}){where}, and {expected} is expected. Undo the
      change, or if it is meant, change the expectation.
