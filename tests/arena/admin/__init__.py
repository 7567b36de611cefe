"""Tests of the site that logged-in users see, which is built on Django's admin."""
