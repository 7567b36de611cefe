"""Bringing in games from elsewhere."""
