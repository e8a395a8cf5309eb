# A sample of each type's compiled packs, as a caller who sees everything gets them.
table: pack_health
expectations:
  - type: expect_column_values_to_be_between
    kwargs: {column: over_budget_count, max_value: 0}
    severity: critical
    description: No pack is over its budget, counted again as one text.
    failure: Some packs are over their budget.
    keys: over_budget_keys
    message: "{over_budget_count} of {pack_count} sampled {type} packs are over their budget. Check packs.tokenizer."
  - type: expect_column_values_to_be_between
    kwargs: {column: anchorless_count, max_value: 0}
    severity: critical
    description: Every pack holds its anchor.
    failure: Some packs lack their own entity.
    keys: anchorless_keys
    message: >-
      {anchorless_count} of {pack_count} sampled {type} packs lack their own entity. Delete .packhouse/cache and build
      again.
  - type: expect_column_values_to_be_between
    kwargs: {column: oversized_count, max_value: 0}
    severity: warning
    description: Every anchor fits the default budget.
    failure: Some entities are larger than the whole budget.
    keys: oversized_keys
    message: >-
      {oversized_count} of {pack_count} sampled {type} entities are larger than the whole budget, so their packs
      answer 422. Show fewer `fields`, or raise packs.budget.
