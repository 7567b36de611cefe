"""Tests of the `arena` package: the command line, the site, the API and the Python client."""
