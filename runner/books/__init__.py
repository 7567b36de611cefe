"""Makes books of chess openings with an engine, without using Django."""
