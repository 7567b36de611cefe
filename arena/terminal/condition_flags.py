"""From a command's flags to conditions that are known to be playable."""

import argparse
import io
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from arena.terminal import bars, flags, tablebases
from arena.terminal.command import warn
from registry.conditions import Conditions, Given
from registry.errors import InvalidError
from registry.formats import source
from registry.models import Book, Engine, Pool
from registry.services import books, pools
from registry.services.audit import Actor
from runner.services import preflight, probing
from runner.services.standalone import BookFile


@contextmanager
def book_file(options: argparse.Namespace) -> Iterator[BookFile | None]:
    """The book named by `--openings` or `-m`, open."""
    if options.opening_text is not None:
        yield BookFile(io.BytesIO(options.opening_text.encode()), "the text of -m", options.plies)
    elif options.openings is not None:
        with source.open_file(options.openings) as file:
            yield BookFile(file, Path(options.openings).name, options.plies)
    elif options.plies is not None:
        raise InvalidError("--plies cuts a book as its file is read. Name it with --openings FILE.")
    else:
        yield None


def load_book(
    named: BookFile, pool: Pool | None, conditions: Conditions, actor: Actor, game: str = ""
) -> Book:
    """Check and store a book, showing the progress and what is skipped."""
    skipped = books.Skipped()
    with bars.reading(f"Checking {named.name}") as progress:
        book = preflight.load_book(
            named.file,
            named.name,
            pool,
            conditions,
            game=game,
            plies=named.plies,
            skipped=skipped,
            progress=progress,
            actor=actor,
        )
    warn(*skipped.sentences())
    return book


def with_book(
    options: argparse.Namespace, pool: Pool, actor: Actor, defaults: Given | None = None
) -> dict[str, Any]:
    """The conditions named by flags, with any book checked and stored."""
    given = pools.with_bench_engine(flags.given(options), actor)
    conditions = Conditions.resolve(defaults or pool.conditions, given)
    conditions.require_playable(pool.game)
    with book_file(options) as named:
        if named:
            given["book"] = load_book(named, pool, conditions, actor).pk
    return given


def for_playing(
    options: argparse.Namespace,
    pool: Pool,
    engines: Collection[Engine],
    actor: Actor,
    *,
    here: bool,
    defaults: Given | None = None,
) -> dict[str, Any]:
    """As `with_book`. If the games are played `here`, also learn the game and try its referee."""
    conditions = Conditions.resolve(defaults or pool.conditions, flags.given(options))
    if here and not pool.game:
        warn(*probing.learn_game(pool, engines, conditions.start_deadline))
    if here:
        conditions.require_playable(pool.game)
        preflight.require_referee(pool, conditions)
    implied = tablebases.asked_for(options, conditions, here=here)
    probe_node_limit(pool, engines, conditions)
    return {**with_book(options, pool, actor, defaults), **implied}


def probe_node_limit(pool: Pool, engines: Iterable[Engine], conditions: Conditions) -> None:
    """Before games are scheduled. An engine that is not here is tried by the worker that has it."""
    warn(*probing.probe_node_limits(pool, engines, conditions))
