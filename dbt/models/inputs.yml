sources:
  - name: inputs
    description: What the model stage puts in the warehouse before dbt runs. The landed sources are views beside it.
    tables:
      - name: build
        description: >
          One row. `clock` is this build's. The change set runs from `compare_from` to `compare_to`.
          `restore_to` is set by a rollback. Instants are microseconds since 1970.
      - name: sources
        description: >
          Each source and collection with its trust grade, batch, rows now and before, allowed loss, and whether its
          changes are held for approval.
      - name: types
        description: >
          Each entity type, with the JSON pointers of its access columns and the relation of its `like`. One with
          restricted columns has the pointers of the others too.
      - name: relations
        description: Each relation type, with the share of its edges that may dangle.
      - name: documents
        description: One row for each edition of a document, as Markdown.
      - name: erasures
        description: The keyed hash of each erased id.
      - name: retractions
        description: Each withdrawn batch, as its source and clock, and when it was withdrawn.
  - name: history
    database: history
    schema: main
    tables:
      - name: entity_versions
        description: The snapshot as the last build left it, for the models that run before it is updated.
      - name: edge_versions
      - name: event_versions
      - name: live_events
        description: The live events that have been folded in, as they were admitted.
      - name: extracts
        description: For each source and build clock, when the extract that the build read was made.
      - name: type_extracts
        description: The same for each type whose query reads several tables, by the tables of its key and of each column.
      - name: empty_rates
        description: For each of the last builds, how many entities lacked each field, reference or any edge.
  - name: amended
    description: The entities that live events or retractions touch, replayed. They replace the snapshots' rows.
    tables:
      - name: entities
      - name: open_times
      - name: edges
      - name: events
      - name: replaced_entities
      - name: replaced_edges
      - name: replaced_timelines
      - name: replaced_steps
