"""Starts child processes, exchanges lines with them in bounded memory, and kills them."""
