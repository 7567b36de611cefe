"""The games there are, and finding out which one an engine plays."""

from typing import Any

from . import controller, referee
from .channel import Channel
from .chess.game import Chess
from .five_d.game import FiveD
from .interface import Game
from .seating import Seating
from .table import Table
from .values import SIDES, EngineError, Played, Player, Setup, Termination

REFEREED: dict[str, type[Game[Any]]] = {"chess": Chess, "5dchess": FiveD}


def play(game: str, setup: Setup, seating: Seating, sides: tuple[str, ...] = SIDES) -> Played:
    if game in REFEREED:
        return referee.play(REFEREED[game], setup, seating, sides)
    return controller.play(setup, seating)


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
                channel.send("quit")
                channel.process.close_stdin()
                table.await_exit(channel.process, seconds if player.learns else 0, learns=True)
                return game
        asked = " nor ".join(f"`{word}`" for word in greetings)
        raise EngineError(Termination.TIMEOUT, f"answered neither {asked} in {seconds:g} s")
    except EngineError as error:
        stderr = "".join(f" (stderr: {line})" for line in channel.process.stderr_tail()[-1:])
        raise EngineError(error.termination, f"{error}{stderr}") from None
    finally:
        table.kill(channel.process)
