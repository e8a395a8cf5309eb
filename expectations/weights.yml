# One row for each CAUSES weight.
table: weight_health
expectations:
  - type: expect_column_values_to_be_between
    kwargs: {column: out_of_range, max_value: 0}
    severity: critical
    description: Every weight lies within its interval, between 0 and 1.
    failure: A weight is out of range.
    message: The weight of {link} is {weight}, outside its interval or 0 to 1. Check the Spark job's version.
  - type: expect_column_values_to_be_between
    kwargs: {column: drifted, max_value: 0}
    severity: warning
    description: No weight has drifted.
    failure: A weight has drifted.
    message: The weight of {link} has moved from {earlier_weight} to {weight}, which is more than chance explains.
