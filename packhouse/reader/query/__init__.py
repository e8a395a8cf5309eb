"""Filters, paths, groups and totals over a release's typed columns, as one caller may see them.

`engine.evaluate` takes a view and a `shapes.Query`, and `wording.describe` says in words what it computed.
"""
