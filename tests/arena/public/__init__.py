"""Tests of the public pages, which need no login."""
