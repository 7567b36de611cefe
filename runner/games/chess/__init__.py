"""Chess over UCI."""
