"""The database side of playing: services that probe engines, track workers and hand out jobs."""
