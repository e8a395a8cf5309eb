# It is run on the live release only, so a breach never holds back fresher data.
table: freshness
expectations:
  - type: expect_column_values_to_be_between
    kwargs: {column: breached, max_value: 0}
    severity: critical
    description: Every source meets its freshness SLA.
    failure: A source is past its freshness SLA.
    message: "{problem}"
