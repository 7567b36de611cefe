"""Helpers for the settings: environment variables, the data directory, logging and Gunicorn."""
