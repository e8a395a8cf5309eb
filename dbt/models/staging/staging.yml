models:
  - name: stg_entity_rows
    description: One row for each source row of each entity type. `record` holds the mapped columns as JSON.
  - name: stg_edge_rows
    description: One row for each edge that a source names, whether or not both ends exist yet.
  - name: stg_event_rows
    description: One row for each event that a source names, complete or not.
  - name: stg_touched
    description: One row for each (kind, subject) of which the sources and history have different rows.
  - name: stg_entities
    description: One row for each touched entity that exists in the sources now.
    columns:
      - name: id
        data_tests: [unique]
  - name: stg_edges
    description: One row for each distinct (relation, start, end) of a touched subject.
  - name: stg_events
    description: One row for each distinct (log, entity, activity, time) of a touched subject.
