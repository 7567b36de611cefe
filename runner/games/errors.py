"""The errors that interrupt a game, sorted by who is at fault."""

from registry.errors import Remedy, UnavailableError
from registry.games.outcomes import Termination


class EngineError(Exception):
    """An engine, or another child process, has failed.

    The message completes the sentence "The engine ...", as in "exited with code 1".
    """

    def __init__(self, termination: Termination, what: str) -> None:
        super().__init__(what)
        self.termination = termination


class LateError(EngineError):
    """An engine has overrun its time by `seconds`."""

    def __init__(self, termination: Termination, what: str, seconds: float) -> None:
        super().__init__(termination, what)
        self.seconds = seconds


class FalseClaimError(EngineError):
    """The engine has claimed a result in place of a move, although the game goes on."""


class MissingError(UnavailableError):
    """This host lacks a program or a file, which another host may have.

    The message is a clause for use inside a sentence. `side` is the side whose engine is affected,
    if that is known.
    """

    build_log: tuple[str, ...] = ()

    def __init__(self, what: str, *remedies: Remedy, side: str = "") -> None:
        super().__init__(what, *remedies)
        self.side = side


class RefereeError(Exception):
    """The rules failed through no engine's fault, so the game is to be played again."""


class StoppedError(Exception):
    """The game was interrupted, because the worker is stopping or the game is no longer wanted."""
