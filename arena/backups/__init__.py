"""Backups: one ZIP file with the database and the artifact store, for SQLite or PostgreSQL."""
