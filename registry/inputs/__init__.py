"""What users type: the fields that they fill in, and their text."""
