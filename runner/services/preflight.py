"""What can be found out on this host before any game is scheduled."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import IO

from registry import commandline, games
from registry.conditions import Conditions
from registry.errors import UnavailableError
from registry.models import Book, Engine, Pool
from registry.services import books
from registry.services.audit import Actor
from runner.games.five_d.game import opening_problem
from runner.games.five_d.rules import Rules
from runner.games.table import Table
from runner.games.values import MissingError
from runner.services import setups


def require_referee(pool: Pool, conditions: Conditions) -> None:
    """Refuse to play here without the 5D rules module or the controller."""
    if pool.game == games.FIVE_D.name:
        with _rules(conditions, _workdirs(pool)):
            pass
    elif pool.spec.has_controller and not shutil.which(
        program := commandline.split(pool.controller)[0]
    ):
        raise UnavailableError(
            f"The controller of pool {pool}, {program}, is not an executable program on this "
            f"host. Install it, or correct it with `pool update {pool} --controller CMD`."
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
    game = game or (pool.game if pool else "") or books.game_of(file, name)
    with opening_check(game, conditions, _workdirs(pool)) as check:
        return books.load(
            file,
            name,
            game,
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
    """Only the rules module can judge a 5D opening. It is started when the first one comes."""
    with ExitStack() as stack:
        rules = cache(lambda: stack.enter_context(_rules(conditions, workdirs)))
        yield (
            (lambda opening: opening_problem(rules(), opening))
            if game == games.FIVE_D.name
            else None
        )


@contextmanager
def _rules(conditions: Conditions, workdirs: Iterable[str]) -> Iterator[Rules]:
    with Table(setups.environment()) as table:
        try:
            rules = Rules(table, setups.rules_module(conditions, workdirs))
        except MissingError as error:
            raise UnavailableError(f"5D chess cannot be refereed here: {error}.") from None
        yield rules


def _workdirs(pool: Pool | None) -> Iterable[str]:
    engines = pool.engines if pool and pool.pk else Engine.objects
    return (
        engines.exclude(workdir="").order_by("workdir").values_list("workdir", flat=True).distinct()
    )
