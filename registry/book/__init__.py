"""The built-in chess book and the script that makes it."""
