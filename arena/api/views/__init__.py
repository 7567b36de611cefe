"""The API's viewsets.

The docstring of a viewset or an action describes that operation to users in the API's schema, and
subclasses inherit it. Remarks for developers about those are therefore comments.
"""
