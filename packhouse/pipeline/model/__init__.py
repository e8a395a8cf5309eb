"""Model: dbt turns the landed sources into versions of entities, edges, events and documents."""
