"""A command's JSON is the API's. DRF is slow to import, so its serializers are loaded on use."""

import argparse
from collections.abc import Iterable
from typing import Any

from django.utils.module_loading import import_string

from arena.terminal.command import say, say_json


def say_one(serializer: str, row: object) -> None:
    """`serializer` is a class in `arena.api.serializers`, as in `runs.RunSerializer`."""
    say_json(_data(serializer, row, many=False))


def say_all(serializer: str, rows: Iterable[object]) -> None:
    say_json(_data(serializer, rows, many=True))


def say_as(serializer: str, rows: Iterable[object], options: argparse.Namespace) -> bool:
    """In the format that the flags of `add_format` ask for. False if that is text."""
    if options.json or options.format == "json":
        say_all(serializer, rows)
    elif options.format == "csv":
        kind = import_string(f"arena.api.serializers.{serializer}")
        say(kind.as_csv(rows).removesuffix("\r\n"))
    return options.json or options.format != "text"  # type: ignore[no-any-return]


def _data(serializer: str, found: object, *, many: bool) -> Any:
    kind = import_string(f"arena.api.serializers.{serializer}")
    return kind(found, many=many, context={"interface": "command"}).data
