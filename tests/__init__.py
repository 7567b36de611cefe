"""The test suite. Begin with `conftest.py` for the fixtures and `support.py` for the helpers."""
