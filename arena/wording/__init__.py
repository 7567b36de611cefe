"""Builds the user-facing text that the commands, the API and the web pages share."""
