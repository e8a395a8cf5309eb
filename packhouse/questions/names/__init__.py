"""Matching the words of a question to the names of entities, as people really type them."""
