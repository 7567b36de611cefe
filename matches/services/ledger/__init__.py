"""The ledger: batches and results, and the ratings, tallies, openings and repeats they affect."""
