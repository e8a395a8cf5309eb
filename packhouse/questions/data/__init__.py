"""Answering a question about data: its words become a query, and the query's result becomes part of the pack."""
