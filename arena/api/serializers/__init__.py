"""The API's input formats, and the JSON form of each object. The commands' `--json` shares them.

A serializer's docstring appears in the API's schema, and its subclasses inherit it there. Remarks
for developers are therefore comments.
"""
