"""Batches, results and what follows from them: ratings, tallies, openings and repeats."""
