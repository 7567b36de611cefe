"""Why a game does not go on, sorted by who is at fault."""

from registry.errors import Remedy, UnavailableError
from registry.games.outcomes import Termination


class EngineError(Exception):
    """The process being talked to is at fault. The text continues "The engine ..."."""

    def __init__(self, termination: Termination, what: str) -> None:
        super().__init__(what)
        self.termination = termination


class LateError(EngineError):
    """It has gone over its time by `seconds`."""

    def __init__(self, termination: Termination, what: str, seconds: float) -> None:
        super().__init__(termination, what)
        self.seconds = seconds


class FalseClaimError(EngineError):
    """The engine has claimed a result in place of a move, although the game goes on."""


class MissingError(UnavailableError):
    """This host lacks a program or a file, which another may have. The text is a clause."""

    build_log: tuple[str, ...] = ()

    def __init__(self, what: str, *remedies: Remedy, side: str = "") -> None:
        super().__init__(what, *remedies)
        self.side = side


class RefereeError(Exception):
    """The rules failed through no engine's fault, so the game is to be played again."""


class StoppedError(Exception):
    """The game was called off from outside."""
