"""Tests of the `registry` package: engines, sources, books, stored files and file formats."""
