"""`--syzygy`, which names this host's tables and, for a run that is played here, asks for them."""

import argparse
import os
from pathlib import Path

from django.conf import settings

from registry.conditions import Conditions, Given
from registry.errors import InvalidError, UnavailableError
from runner.games.errors import MissingError


def add_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--syzygy", metavar="DIR", help="this host's tablebases")


def folders(options: argparse.Namespace) -> str:
    """Checked, with full paths. Empty if none are named."""
    if not (named := vars(options).get("syzygy") or settings.ARENA_SYZYGY):
        return ""
    found = os.pathsep.join(str(Path(one).absolute()) for one in named.split(os.pathsep) if one)
    _require(found, 3)
    return found


def asked_for(options: argparse.Namespace, conditions: Conditions, *, here: bool) -> Given:
    """The condition that the flag stands for, unless the conditions have it already."""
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
