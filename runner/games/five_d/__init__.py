"""5D chess over 5DUCI."""
