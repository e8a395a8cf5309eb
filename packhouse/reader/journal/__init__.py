"""The journal: the SQLite or PostgreSQL database that holds all that is written between builds."""
