models:
  - name: nodes
    description: One row for each version of an entity, live changes included. It holds in [valid_from, valid_to).
  - name: open_times
    description: >
      One row for each version of an entity whose time of update may tell of a restricted column, with the time that
      its other columns alone would give it.
  - name: edges
    description: One row for each span in which an edge held. An edge whose end is missing is kept until that arrives.
  - name: timelines
    description: One row for each span in which an event was known.
  - name: documents
    description: One row for each version of each edition of a document.
  - name: changes
    description: One row for each entity, edge, event and document that differs between the build's two instants.

unit_tests:
  - name: changes_hold_exactly_what_differs
    model: changes
    given:
      - input: source('inputs', 'build')
        rows: [{compare_from: 10, compare_to: 30}]
      - input: ref('nodes')
        rows:
          - {id: "A:same", record: "{}", valid_from: 10, valid_to: 99}
          - {id: "A:new", record: "{}", valid_from: 30, valid_to: 99}
          - {id: "A:gone", record: "{}", valid_from: 10, valid_to: 30}
          - {id: "A:edited", record: "[1]", valid_from: 10, valid_to: 30}
          - {id: "A:edited", record: "[2]", valid_from: 30, valid_to: 99}
          - {id: "A:came_and_went", record: "{}", valid_from: 20, valid_to: 30}
          - {id: "A:undone", record: "[1]", valid_from: 10, valid_to: 20}
          - {id: "A:undone", record: "[2]", valid_from: 20, valid_to: 30}
          - {id: "A:undone", record: "[1]", valid_from: 30, valid_to: 99}
      - input: ref('edges')
        rows: [{relation: R, start_id: "A:gone", end_id: "A:same", valid_from: 10, valid_to: 30}]
      - {input: "ref('timelines')", rows: []}
      - {input: "ref('documents')", rows: []}
    expect:
      rows:
        - {kind: entity, id: "A:new", change: added}
        - {kind: entity, id: "A:gone", change: removed}
        - {kind: entity, id: "A:edited", change: changed}
        - {kind: edge, id: "A:gone", change: removed}

  - name: nodes_without_an_update_time_take_the_build_that_first_saw_them
    model: nodes
    given:
      - input: ref('served_entities')
        rows:
          - {id: "A:dated", updated_at: 3, valid_from: 10}
          - {id: "A:undated", updated_at: null, valid_from: 10}
          - {id: "A:live", updated_at: 3, valid_from: 10}
      - {input: "source('amended', 'replaced_entities')", rows: [{id: "A:live"}]}
      - {input: "source('amended', 'entities')", rows: [{id: "A:live", updated_at: 12}]}
    expect:
      rows:
        - {id: "A:dated", updated_at: 3}
        - {id: "A:undated", updated_at: 10}
        - {id: "A:live", updated_at: 12}

  - name: open_times_move_only_with_an_open_column_or_after_a_gap
    model: open_times
    given:
      - input: source('inputs', 'types')
        rows: [{type: A, open_pointers: "[/team, /note]"}]
      - input: ref('served_entities')
        rows:
          - {id: "A:1", type: A, record: '{"team":1,"pay":1}', updated_at: 3, valid_from: 10, valid_to: 20}
          - {id: "A:1", type: A, record: '{"team":1,"pay":2}', valid_from: 20, valid_to: 30}
          - {id: "A:1", type: A, record: '{"team":1,"note":null}', valid_from: 30, valid_to: 40}
          - {id: "A:1", type: A, record: '{"team":2}', valid_from: 40, valid_to: 50}
          - {id: "A:1", type: A, record: '{"team":2}', valid_from: 60, valid_to: 99}
      - {input: "source('amended', 'replaced_entities')", rows: []}
      - {input: "source('amended', 'open_times')", rows: []}
    expect:
      rows:
        - {valid_from: 20, open_at: 10}
        - {valid_from: 30, open_at: 10}
        - {valid_from: 40, open_at: 40}
        - {valid_from: 60, open_at: 60}
