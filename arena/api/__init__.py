"""The REST API. Each endpoint parses, calls the service its command does, and presents."""
