"""Erases an entity or a document for good. `erase.erase` is the entry point."""
