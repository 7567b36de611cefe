"""Print rows through the API's serializers, so that `--json` has the same keys as the API.

Serializers are named by strings and imported on use, because DRF is slow to import.
"""

import argparse
from collections.abc import Iterable
from typing import Any

from django.utils.module_loading import import_string

from arena.terminal.command import say, say_json


def say_one(serializer: str, row: object) -> None:
    """Print `row` as a JSON object.

    `serializer` names a class under `arena.api.serializers`, such as "runs.RunSerializer".
    """
    say_json(_data(serializer, row, many=False))


def say_all(serializer: str, rows: Iterable[object]) -> None:
    """Print `rows` as a JSON array. `serializer` is a name such as "runs.RunSerializer"."""
    say_json(_data(serializer, rows, many=True))


def say_as(serializer: str, rows: Iterable[object], options: argparse.Namespace) -> bool:
    """Print `rows` as JSON or CSV if `--json` or `--format` asks for it.

    Return False, with nothing printed, if the format is text. The caller then prints the text.
    """
    if options.json or options.format == "json":
        say_all(serializer, rows)
    elif options.format == "csv":
        serializer_class = import_string(f"arena.api.serializers.{serializer}")
        say(serializer_class.as_csv(rows).removesuffix("\r\n"))
    return options.json or options.format != "text"  # type: ignore[no-any-return]


def _data(serializer: str, found: object, *, many: bool) -> Any:
    serializer_class = import_string(f"arena.api.serializers.{serializer}")
    return serializer_class(found, many=many, context={"interface": "command"}).data
