"""Engine Arena: plays game engines against each other and says which is stronger."""

__version__ = "0.3.0"
