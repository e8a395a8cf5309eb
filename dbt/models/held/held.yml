models:
  - name: held_entities
    description: One row for each touched entity of a held source, as history has it, but with its new access columns.
  - name: held_edges
    description: One row for each touched edge of a held source, unless removing it takes access away.
  - name: held_events
    description: One row for each touched event of a held source.
  - name: proposed_rows
    description: One row for each entity, edge and event that approving a held source would add, change or remove.

unit_tests:
  - name: a_held_row_takes_its_new_access_columns_and_keeps_every_other_character
    model: held_entities
    given:
      - input: source('inputs', 'sources')
        rows: [{source: cold, is_held: true}, {source: warm, is_held: false}]
      - input: source('inputs', 'types')
        rows: [{type: A, access_pointers: "[/owner, /org]"}]
      - input: ref('stg_touched')
        rows: [{kind: entity, subject: "A:moved"}, {kind: entity, subject: "A:edited"}, {kind: entity, subject: "A:warm"}]
      - input: source('history', 'entity_versions')
        rows:
          - id: "A:moved"
            type: A
            source: cold
            record: '{"a":{"owner":[1,2]},"b":"},\",[","owner":"bob","n":0.12345678901234567891}'
          - {id: "A:edited", type: A, source: cold, record: '{"owner":"bob","n":1}'}
          - {id: "A:warm", type: A, source: cold, record: "{}"}
          - {id: "A:untouched", type: A, source: cold, record: "{}"}
      - input: ref('stg_entities')
        rows:
          - {id: "A:moved", source: cold, record: '{"a":null,"owner":null,"n":2,"org":"x,y"}'}
          - {id: "A:edited", source: cold, record: '{"owner":"bob","n":2}'}
          - {id: "A:warm", source: warm, record: "{}"}
    expect:
      rows:
        - id: "A:moved"
          record: '{"a":{"owner":[1,2]},"b":"},\",[","owner":null,"n":0.12345678901234567891,"org":"x,y"}'
        - {id: "A:edited", record: '{"owner":"bob","n":1}'}
