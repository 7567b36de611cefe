"""Queries and summaries for display: leaderboards, verdicts, lists of games and run progress."""
