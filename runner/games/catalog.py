"""The games there are, and finding out which one an engine plays."""

from typing import Any

from registry.outcomes import SIDES, Termination

from . import controller, referee
from .channel import Channel
from .chess import node_limit
from .chess.game import Chess
from .chess.uci import UciClient
from .five_d.game import FiveD
from .interface import Game
from .seating import Seating
from .table import Table
from .values import Deadlines, EngineError, FileNames, Limit, Played, Player, Setup

REFEREED: dict[str, type[Game[Any]]] = {"chess": Chess, "5dchess": FiveD}


def play(game: str, setup: Setup, seating: Seating, sides: tuple[str, ...] = SIDES) -> Played:
    if game in REFEREED:
        return referee.play(REFEREED[game], setup, seating, sides)
    return controller.play(setup, seating)


def file_names(game: str) -> FileNames:
    return REFEREED[game].FILES if game in REFEREED else FileNames()


def identify(player: Player, table: Table, seconds: float) -> str:
    """Greet an engine in every protocol. Raises EngineError or MissingError if it answers none."""
    greetings = {kind.CLIENT.GREETING: game for game, kind in REFEREED.items()}
    channel = Channel(table, table.spawn(player.argv, player.workdir), player.name)
    try:
        channel.send(*greetings)
        for line in channel.lines(table.now() + seconds):
            if line in greetings:
                raise EngineError(Termination.PROTOCOL_ERROR, "only echoes its input")
            if line.endswith("ok") and (game := greetings.get(line.removesuffix("ok"))):
                _quit(channel, player, seconds)
                return game
        asked = " nor ".join(f"`{word}`" for word in greetings)
        raise EngineError(Termination.TIMEOUT, f"answered neither {asked} in {seconds:g} s")
    except EngineError as error:
        raise _with_stderr(error, channel) from None
    finally:
        table.kill(channel.process)


def node_limit_problem(player: Player, table: Table, deadlines: Deadlines) -> str | None:
    """How a UCI engine ignores `go nodes`, continuing "It ..."; None if it honours it.

    Raises EngineError or MissingError if it cannot start, or exits when asked to search.
    """
    channel = Channel(table, table.spawn(player.argv, player.workdir), player.name)
    engine = UciClient(channel, player, Setup(player, player, Limit(nodes=1), deadlines=deadlines))
    try:
        engine.greet()
        engine.configure(table.now() + deadlines.start)
        problem = node_limit.problem(engine)
        channel.send("stop")
        _quit(channel, player, deadlines.quit)
    except EngineError as error:
        raise _with_stderr(engine.quoted(error), channel) from None
    finally:
        table.kill(channel.process)
    return problem


def _quit(channel: Channel, player: Player, seconds: float) -> None:
    """Only an engine that learns is waited for."""
    channel.send("quit")
    channel.process.close_stdin()
    channel.table.await_exit(channel.process, seconds if player.learns else 0, learns=True)


def _with_stderr(error: EngineError, channel: Channel) -> EngineError:
    stderr = "".join(f" (stderr: {line})" for line in channel.process.stderr_tail()[-1:])
    return EngineError(error.termination, f"{error}{stderr}")
