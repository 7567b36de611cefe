"""The REST API. A view validates input, calls the same service as its command, and serializes."""
