"""Turn a command's flags into playing conditions, and check that games can be played under them."""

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
    """Open and yield the opening book given by `--openings` or `-m`. Yield None without either."""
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
    """Check and store the opening book in the file `named`, and return the stored book.

    Progress and any skipped openings are reported on stderr.
    """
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
    """Return the conditions that the flags set, after checking that they suit the pool's game.

    A book file is checked and stored, and its ID is returned under "book". A NAME@REF that begins
    `--bench` becomes an ID, which may register that commit. For the check, conditions without a
    flag come from `defaults`, or else from the pool.
    """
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
    """Return the conditions that the flags set, after the checks that come before a run.

    This does what `with_book` does, adds the condition that `--syzygy` implies, and probes whether
    `engines` obey a node limit. If the games are played on this host (`here`), it also checks the
    referee, and if the pool's game is not known yet, asks the engines and stores their answer.
    """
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
    """Warn of any of `engines` that ignores its node limit.

    Call this before scheduling games. It starts only the engines that were never probed for this,
    and stores what it finds. An engine that cannot start on this host is probed later, by a worker
    that has it.
    """
    warn(*probing.probe_node_limits(pool, engines, conditions))
