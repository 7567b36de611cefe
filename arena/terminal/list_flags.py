"""The flags that select one of a pool's rating lists."""

import argparse
from typing import Any

from matches.services.ledger import lists
from registry.conditions import CONDITIONS, flag


def add(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the rating list, by its conditions (default: the pool's)")
    for name in lists.DECIDING:
        condition = CONDITIONS[name]
        if condition.kind is bool:
            group.add_argument(flag(name), action=argparse.BooleanOptionalAction)
        else:
            group.add_argument(flag(name), type=condition.kind, metavar=condition.metavar)
    group.add_argument("--board", metavar="NAME", help='in 5D chess, as in "Very Small - Open"')


def given(options: argparse.Namespace) -> dict[str, Any]:
    values = {name: getattr(options, name) for name in (*lists.DECIDING, "board")}
    return {name: value for name, value in values.items() if value is not None}
