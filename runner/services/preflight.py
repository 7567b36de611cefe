"""What can be found out on this host before any game is scheduled."""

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
    """Refuse to play here without what the rules need, or without the controller."""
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
    """Store a book for `game`, else for the pool's, else for the game it looks like."""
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
    """Yield the rules' check of an opening. The rules are loaded when the first opening comes."""
    with ProcessPoller(fetch=jobs.fetch) as poller:
        check = cache(lambda: _prepare(game, conditions, workdirs, poller))
        yield (lambda opening: check()(opening)) if rules.of(game) else None  # noqa: PLW0108


def _prepare(
    game: str, conditions: Conditions, workdirs: Iterable[str], poller: ProcessPoller
) -> books.Check:
    kind = rules.of(game)
    assert kind
    try:
        return kind.prepare(game, conditions, workdirs, poller)
    except MissingError as error:
        cause = f"{games.spec(game).label} cannot be refereed here: {error}."
        raise UnavailableError(cause, *error.remedies) from None


def _workdirs(pool: Pool | None) -> Iterable[str]:
    engines = pool.engines if pool and pool.pk else Engine.objects
    return (
        engines.exclude(workdir="").order_by("workdir").values_list("workdir", flat=True).distinct()
    )
