"""Handing matches to whoever plays them, under leases."""
