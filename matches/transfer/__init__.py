"""Imports games from PGN files and the old Elo tool's database, and exports them as PGN or CSV."""
