"""Helpers for the programs that play: their commands, their files and their bench output."""
