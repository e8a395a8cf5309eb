"""The journal: the SQLite or PostgreSQL database for everything that is written between builds."""
