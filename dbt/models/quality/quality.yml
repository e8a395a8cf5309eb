models:
  - name: key_health
    description: One row for each entity type that has a source.
  - name: source_health
    description: One row for each source and collection.
  - name: relation_health
    description: One row for each relation type.
  - name: reference_health
    description: One row for each end of each relation's mapping, with the rows that name a missing entity, or none.
  - name: log_health
    description: One row for each event log that has events.
  - name: edge_loss
    description: One row for each relation type that has or had edges, now and at the last build.
  - name: type_health
    description: One row for each entity type that has or had entities.
  - name: field_health
    description: One row for each field of each entity type.
  - name: hub_health
    description: One row for each relation type that has edges.
  - name: version_health
    description: One row for the whole graph.

unit_tests:
  - name: a_source_may_lose_its_allowed_share_or_two_rows_but_never_all
    model: source_health
    given:
      - {input: "ref('served_entities')", rows: []}
      - {input: "ref('stg_entities')", rows: []}
      - {input: "source('inputs', 'build')", rows: []}
      - {input: "source('limits', 'origins')", rows: []}
      - input: source('inputs', 'sources')
        rows:
          - {source: large, earlier_row_count: 1000, max_loss: 0.2}
          - {source: small, earlier_row_count: 4, max_loss: 0.2}
          - {source: single, earlier_row_count: 1, max_loss: 0.2}
          - {source: new, earlier_row_count: 0, max_loss: 0.2}
          - {source: allowed, earlier_row_count: 1000, max_loss: 1}
    expect:
      rows:
        - {source: large, least_row_count: 800}
        - {source: small, least_row_count: 2}
        - {source: single, least_row_count: 1}
        - {source: new, least_row_count: 0}
        - {source: allowed, least_row_count: 0}

  - name: an_edge_dangles_while_an_end_is_missing_or_deleted
    model: relation_health
    given:
      - input: source('inputs', 'relations')
        rows: [{relation: R, max_dangling: 0.5}, {relation: UNUSED, max_dangling: 1}]
      - input: ref('nodes')
        rows:
          - {id: "A:1", valid_to: 4611686018427387904}
          - {id: "B:1", valid_to: 4611686018427387904}
          - {id: "B:deleted", valid_to: 20}
      - input: ref('edges')
        rows:
          - {relation: R, start_id: "A:1", end_id: "B:1", valid_to: 4611686018427387904}
          - {relation: R, start_id: "A:1", end_id: "B:deleted", valid_to: 4611686018427387904}
          - {relation: R, start_id: "A:1", end_id: "B:unknown", valid_to: 4611686018427387904}
          - {relation: R, start_id: "A:1", end_id: "B:unlinked", valid_to: 20}
    expect:
      rows:
        - {relation: R, edge_count: 3, dangling_count: 2, most_dangling_count: 1, examples: "B:deleted, B:unknown"}
        - {relation: UNUSED, edge_count: 0, dangling_count: 0, most_dangling_count: 0, examples: ""}
