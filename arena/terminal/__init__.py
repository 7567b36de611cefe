"""Code that the management commands share: parsing flags, following runs and printing."""
