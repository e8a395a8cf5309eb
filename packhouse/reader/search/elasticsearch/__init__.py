"""Asking Elasticsearch for candidate passages. Indexing them is in `packhouse.integrations.elasticsearch`."""
