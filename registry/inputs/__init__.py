"""Declare, parse and validate the inputs that users type."""
