"""A copy of the live context graph in Neo4j, for Cypher users. Serving never needs it."""
