table: log_health
expectations:
  - type: expect_column_values_to_be_between
    kwargs: {column: incomplete_count, max_value: 0}
    severity: warning
    description: Every event has an entity, an activity and a time.
    failure: Some events lack an entity, an activity or a time.
    keys: incomplete_keys
    message: >-
      {incomplete_count} of {event_count} events of {log} (source {source}) lack their entity, activity or time,
      and are in no timeline.
  - type: expect_column_values_to_be_between
    kwargs: {column: unplaced_count, max_value: 0}
    severity: warning
    description: Every event belongs to an entity that exists.
    failure: Some events name an entity that does not exist.
    keys: unplaced_keys
    message: >-
      {unplaced_count} of {event_count} events of {log} name an entity that does not exist.
      They show when it arrives.
