sources:
  - name: limits
    description: What the quality models measure against. The model stage writes it from packhouse.yml.
    tables:
      - name: quality
        description: One row, with the thresholds under `quality`.
      - name: ends
        description: Each relation with each type at its ends, and each source that its edges rest on.
      - name: mapped_ends
        description: Each end of each relation's mapping, with the source and the columns that name it.
      - name: origins
        description: Each source and collection, with where its rows are and the sources that are made from it.
