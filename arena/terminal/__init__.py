"""What the management commands share: parsing flags and printing."""
