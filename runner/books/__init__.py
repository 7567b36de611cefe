"""Makes books of chess openings with an engine. Nothing here knows Django."""
