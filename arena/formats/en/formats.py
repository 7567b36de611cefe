"""How the site writes a moment."""

DATETIME_FORMAT = "M j, Y, H:i"
