"""The model stage: resolve the mapping, run dbt on the landed sources, and fold in live events."""
