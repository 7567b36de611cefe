"""Reads: standings, summaries, and following a run."""
