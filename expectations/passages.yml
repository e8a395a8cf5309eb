# One row for each collection of a compiled release.
table: passage_health
expectations:
  - type: expect_column_values_to_be_between
    kwargs: {column: vectorless_count, max_value: 0}
    severity: critical
    description: Every passage has its vector.
    failure: Some passages have no vector.
    keys: vectorless_keys
    message: >-
      {vectorless_count} of {passage_count} passages of {collection} have no vector. Delete
      .packhouse/cache/vectors.sqlite and build again.
  - type: expect_column_values_to_be_between
    kwargs: {column: unsummarised_count, max_value: 0}
    severity: warning
    description: Every passage that is too long for the evidence budget has a summary.
    failure: Some long passages have no summary.
    keys: unsummarised_keys
    message: >-
      {unsummarised_count} of {passage_count} passages of {collection} are longer than the evidence budget and have no
      summary to step down to. Raise packs.budget.evidence.
