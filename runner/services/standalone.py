"""Games outside the ledger, played in the calling process: `autoplay` and `probe`."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import IO

from matches.models import Match
from matches.pairing.openings import position_in_book
from registry import commandline, games
from registry.conditions import Conditions, Given
from registry.errors import ConflictError, InvalidError, UnavailableError
from registry.formats import source
from registry.models import Book, Engine
from registry.outcomes import WHITE
from registry.services import artifacts, books, playability
from registry.text import require_line
from runner.games import catalog
from runner.games.seating import Seating
from runner.games.table import Table
from runner.games.values import EngineError, MissingError, Played, Player, RefereeError
from runner.services import preflight, setups


@dataclass(frozen=True)
class Entrant:
    command: str
    name: str = ""

    def player(self) -> Player:
        seed = {"seed": str(secrets.randbits(31))}
        argv = tuple(commandline.fill(word, seed) for word in commandline.split(self.command))
        return Player(require_line(self.name or self.command, "A name", 10_000), argv)


@dataclass(frozen=True)
class BookFile:
    file: IO[bytes]
    name: str
    plies: int | None = None


def autoplay(
    white: Entrant,
    black: Entrant,
    conditions: Conditions,
    *,
    games: int,
    site: str,
    book: BookFile | None,
    warn: Callable[..., None],
) -> Iterator[Played]:
    """A series with fixed colours. `warn` is told what is skipped of the book."""
    if games < 1:
        raise InvalidError("The number of games must be at least 1.")
    require_line(site, "The site", 1000)
    black.player()
    with _seating() as seating:
        game = _identify(white.player(), seating.table, conditions)
        conditions.require_playable(game)
        for entrant in (white, black):
            _require_node_limit(entrant.player(), game, conditions, seating.table)
        skipped = books.Skipped()
        openings = _openings(book, conditions, game, skipped)
        warn(*skipped.sentences())
        for number in range(games):
            place = position_in_book(white.command, black.command, number, len(openings))
            tags = {"Site": site, "Round": number + 1}
            setup = setups.setup(
                white.player(), black.player(), conditions, openings[place], **tags
            )
            yield catalog.play(game, setup, seating)


def probe(engine_id: str, given: Given) -> tuple[str, Played]:
    """Start an engine as a match would and ask it for one move. Returns its game and the trace.

    Under a controller there is no protocol to try, so the engine plays itself once.
    """
    engine = Engine.objects.named(engine_id)
    if not engine.command:
        raise ConflictError(f"{engine} is known only from imported games and has no command.")
    if engine.stateful and Match.objects.is_playing(engine_id):
        raise ConflictError(f"{engine} is stateful and in a game. Pause its run first.")
    conditions = playability.resolve(engine.pool, given, [engine])
    if not engine.training:
        artifacts.require_unchanged([engine])
    with _seating() as seating:
        player = setups.player(engine, secrets.randbits(31))
        game = engine.pool.game or _identify(player, seating.table, conditions)
        conditions.require_playable(game)
        _require_node_limit(player, game, conditions, seating.table)
        setup = replace(setups.setup(player, player, conditions), max_actions=1)
        if game == games.CUSTOM.name:
            argv = setups.controller(engine.pool.controller, setup, seed=0, match=0)
            setup = replace(setup, controller=argv)
        return game, catalog.play(game, setup, seating, (WHITE,))


@contextmanager
def _seating() -> Iterator[Seating]:
    with Table(setups.environment()) as table:
        seating = Seating(table)
        try:
            yield seating
        except MissingError as error:
            whose = f"{error.side.title()} cannot start" if error.side else "Cannot play here"
            raise UnavailableError(f"{whose}: {error}.") from None
        except RefereeError as error:
            raise UnavailableError(str(error)) from None
        seating.clear_bench()


def _identify(player: Player, table: Table, conditions: Conditions) -> str:
    try:
        return catalog.identify(player, table, conditions.start_deadline)
    except EngineError as error:
        raise ConflictError(f"{player.name} is no UCI or 5DUCI engine: it {error}.") from None


def _require_node_limit(player: Player, game: str, conditions: Conditions, table: Table) -> None:
    """An engine that cannot start is left for its game to tell why."""
    if not conditions.nodes or game != games.CHESS.name:
        return
    with suppress(EngineError):
        if problem := catalog.node_limit_problem(player, table, setups.deadlines(conditions)):
            raise ConflictError(
                f"{player.name} ignores --nodes. It {problem}. Use --movetime, --tc or --depth."
            )


def _openings(
    book: BookFile | None, conditions: Conditions, game: str, skipped: books.Skipped
) -> list[str]:
    if book is None:
        if not (found := books.built_in(conditions, game)):
            return [""]
        book = BookFile(BytesIO(found[1]), found[0])
    draft = Book(name=book.name, game=game)
    with (
        preflight.opening_check(game, conditions, [str(Path.cwd())]) as check,
        source.blamed_on(book.name),
    ):
        openings = list(
            books.distinct_openings(book.file, draft, check, plies=book.plies, skipped=skipped)
        )
    books.require_fitting(draft, conditions, game)
    return openings
