"""From a command's flags to conditions that are known to be playable."""

import argparse
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from arena.terminal import bars, flags
from arena.terminal.command import warn
from registry.conditions import Conditions, Given
from registry.formats import source
from registry.models import Engine, Pool
from registry.services.audit import Actor
from runner.games.table import Table
from runner.services import greeting, preflight, setups


@contextmanager
def book_file(options: argparse.Namespace) -> Iterator[tuple[IO[bytes], str] | None]:
    """The book named by `--openings` or `-m`, open, with its name."""
    if options.opening_text is not None:
        yield io.BytesIO(options.opening_text.encode()), "the text of -m"
    elif options.openings is not None:
        with source.open_file(options.openings) as file:
            yield file, Path(options.openings).name
    else:
        yield None


def with_book(
    options: argparse.Namespace, pool: Pool, actor: Actor, defaults: Given | None = None
) -> dict[str, Any]:
    """The conditions named by flags, with any book checked and stored."""
    given = flags.given(options)
    conditions = Conditions.resolve(defaults or pool.conditions, given)
    conditions.require_playable(pool.game)
    with book_file(options) as named:
        if named:
            with bars.reading(f"Checking {named[1]}") as progress:
                book = preflight.load_book(*named, pool, conditions, progress=progress, actor=actor)
            given["book"] = book.pk
    return given


def for_playing(
    options: argparse.Namespace,
    pool: Pool,
    engines: Iterable[Engine],
    actor: Actor,
    *,
    here: bool,
    defaults: Given | None = None,
) -> dict[str, Any]:
    """As `with_book`. If the games are played `here`, also learn the game and try its referee."""
    conditions = Conditions.resolve(defaults or pool.conditions, flags.given(options))
    if here and not pool.game:
        with Table(setups.environment()) as table:
            warn(*greeting.learn_game(pool, engines, table, conditions.start_deadline))
    if here:
        conditions.require_playable(pool.game)
        preflight.require_referee(pool, conditions)
    return with_book(options, pool, actor, defaults)
