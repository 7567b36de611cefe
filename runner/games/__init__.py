"""Playing one game with real processes. Nothing here knows of Django or the ledger."""
