"""Runs structured queries (filters, paths, groups and totals) over a release's columns, as one caller may see them.

`engine.evaluate` takes a view and a `query_schemas.Query`, and `wording.describe` says in words what it computed.
"""
