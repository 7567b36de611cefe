"""What the API takes, and the one JSON form of each object. Commands use it too."""
