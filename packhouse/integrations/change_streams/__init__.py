"""Streaming JSON Lines of live events, or of Debezium change events, into the journal."""
