"""What serves the admin and the API alike."""
