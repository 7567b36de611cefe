"""The `--syzygy` flag, which names this host's endgame tablebases.

For games that are played on this host, the flag also turns on adjudication by those tables.
"""

import argparse
import os
from pathlib import Path

from django.conf import settings

from registry.conditions import Conditions, Given
from registry.errors import InvalidError, UnavailableError
from runner.games.errors import MissingError


def add_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--syzygy", metavar="DIR", help="the folder of this host's tablebases")


def folders(options: argparse.Namespace) -> str:
    """Return the tablebase folders of `--syzygy` or `ARENA_SYZYGY`, or "" if neither is set.

    The paths are absolute and joined as in PATH. Raise `UnavailableError` if they hold no tables.
    """
    if not (named := vars(options).get("syzygy") or settings.ARENA_SYZYGY):
        return ""
    found = os.pathsep.join(str(Path(path).absolute()) for path in named.split(os.pathsep) if path)
    _require(found, 3)
    return found


def asked_for(options: argparse.Namespace, conditions: Conditions, *, here: bool) -> Given:
    """Return the `syzygy_pieces` condition that `--syzygy` implies, or an empty dict.

    The flag implies the most pieces that the tables cover, unless a number is set already. Raise an
    error if the flag is given for games that are not played `here`, or if this host lacks the
    tables that `conditions` need.
    """
    is_named = bool(vars(options).get("syzygy"))
    if is_named and not here:
        raise InvalidError(
            "--syzygy names a worker's own tables. Give it to the workers, and ask for them here "
            "with --syzygy-pieces N."
        )
    if here and conditions.syzygy_pieces:
        _require(folders(options), conditions.syzygy_pieces)
    elif is_named and options.syzygy_pieces is None:
        from runner.games.rules import syzygy  # noqa: PLC0415 (the chess rules are slow to import)

        return {"syzygy_pieces": syzygy.most_pieces(folders(options))}
    return {}


def _require(found: str, pieces: int) -> None:
    from runner.games.rules import syzygy  # noqa: PLC0415 (the chess rules are slow to import)

    try:
        syzygy.require(found, pieces)
    except MissingError as error:
        raise UnavailableError(f"This host cannot adjudicate: {error}.", *error.remedies) from None
