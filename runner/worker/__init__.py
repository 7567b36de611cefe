"""Plays the jobs of a `JobSource`, and knows nothing else of the arena."""
