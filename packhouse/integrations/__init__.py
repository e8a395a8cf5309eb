"""Keeping outside systems in step with the live release, and reading their change streams."""
