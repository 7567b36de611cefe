"""Runs: their life cycle, their kinds, and moving them along."""
