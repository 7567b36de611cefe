"""A pool's read-only public pages, which are served to anybody or written as static files.

No template here is given a model. Each page copies the fields that it shows, by name, so a field
that is added to a model stays private.
"""
