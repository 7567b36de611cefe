"""What the site itself keeps and decides, for all of its interfaces."""
