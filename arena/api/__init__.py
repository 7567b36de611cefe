"""The REST API. A view checks its input, calls the service that its command does, and presents."""
