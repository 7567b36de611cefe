"""Check on this host, before any game is scheduled, that the rules load and a book is legal."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import IO

from registry import games
from registry.conditions import Conditions
from registry.errors import Remedy, UnavailableError
from registry.models import Book, Engine, Pool
from registry.programs import commandline
from registry.services import books, game_code
from registry.services.audit import Actor
from runner.games import rules
from runner.games.errors import MissingError
from runner.games.process.poller import ProcessPoller
from runner.services import jobs


def require_referee(pool: Pool, conditions: Conditions) -> None:
    """Raise UnavailableError if this host lacks what the pool's rules need, or its controller."""
    if rules.of(pool.game):
        with ProcessPoller(fetch=jobs.fetch) as poller:
            _prepare(pool.game, conditions, _workdirs(pool), poller)
    elif pool.spec.has_controller:
        program = commandline.split(pool.controller)[0]
        if not shutil.which(program):
            raise UnavailableError(
                f"The controller of pool {pool}, {program}, is not an executable program on this "
                "host. Install it if it is the right one.",
                Remedy("correct it", "update_pool", pool=pool, flags="--controller CMD"),
            )


def load_book(
    file: IO[bytes],
    name: str,
    pool: Pool | None,
    conditions: Conditions,
    *,
    game: str = "",
    plies: int | None = None,
    skipped: books.Skipped | None = None,
    progress: books.Progress | None = None,
    actor: Actor,
) -> Book:
    """Read an opening book from `file`, check its openings, store it and return it.

    The book is for `game` if that is given, else for the game of `pool`, else for the game that is
    detected from the file.
    """
    game = game_code.examined(game or (pool.game if pool else "")).name or books.game_of(file, name)
    with opening_check(game, conditions, _workdirs(pool)) as check:
        return books.load(
            file,
            name,
            game,
            variant=conditions.variant or "",
            plies=plies,
            skipped=skipped,
            check=check,
            progress=progress,
            actor=actor,
        )


@contextmanager
def opening_check(
    game: str, conditions: Conditions, workdirs: Iterable[str]
) -> Iterator[books.Check | None]:
    """Yield a function that checks an opening against the rules, or None if `game` has no rules.

    The rules are loaded when the first opening is checked.
    """
    with ProcessPoller(fetch=jobs.fetch) as poller:
        check = cache(lambda: _prepare(game, conditions, workdirs, poller))
        yield (lambda opening: check()(opening)) if rules.of(game) else None  # noqa: PLW0108


def _prepare(
    game: str, conditions: Conditions, workdirs: Iterable[str], poller: ProcessPoller
) -> books.Check:
    """Load the rules of `game`, and return their check for openings.

    Raise UnavailableError if this host lacks something that the rules need.
    """
    kind = rules.of(game)
    assert kind
    try:
        return kind.prepare(game, conditions, workdirs, poller)
    except MissingError as error:
        cause = f"{games.spec(game).label} cannot be refereed here: {error}."
        raise UnavailableError(cause, *error.remedies) from None


def _workdirs(pool: Pool | None) -> Iterable[str]:
    """Return the working directories of the pool's engines. An unsaved pool means all engines."""
    engines = pool.engines if pool and pool.pk else Engine.objects
    return (
        engines.exclude(workdir="").order_by("workdir").values_list("workdir", flat=True).distinct()
    )
