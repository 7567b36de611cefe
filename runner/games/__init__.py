"""Plays one game between engine processes, without using Django or the database."""
