"""Blast radius: what depends on an entity, and a pack about it."""
