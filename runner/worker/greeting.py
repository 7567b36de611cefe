"""Learning from how an engine answers which game it plays."""

from collections.abc import Callable, Iterable

from registry.games import GAMES
from registry.games.outcomes import Termination
from registry.programs import agents
from runner.games import protocols
from runner.games.errors import EngineError, MissingError
from runner.games.process.poller import ProcessPoller
from runner.job import Answer, Seat

from .builds import BuildError


def game_of(seat: Seat, poller: ProcessPoller, seconds: float) -> str:
    """The first game with the protocol that it answers in. Raises EngineError or MissingError."""
    protocol = seat.protocol or protocols.identify(seat, poller, seconds)
    if protocol == agents.PROTOCOL:
        raise EngineError(Termination.START_FAILURE, "is a Python agent, which may play any game")
    for game in GAMES.values():
        if protocol in game.protocols:
            return game.name
    problem = f"speaks {protocol}, for a game such as openspiel:go(board_size=19)"
    raise EngineError(Termination.START_FAILURE, problem)


def ask(
    seats: Iterable[Seat], install: Callable[[Seat], Seat], poller: ProcessPoller, seconds: float
) -> list[Answer]:
    """Greet engines until one answers."""
    answers: list[Answer] = []
    for seat in seats:
        try:
            return [*answers, Answer(seat.engine, game_of(install(seat), poller, seconds))]
        except MissingError as error:
            answers.append(Answer(seat.engine, "", Answer.MISSING, str(error)))
        except BuildError as error:
            answers.append(Answer(seat.engine, "", Answer.UNBUILT, str(error)))
        except EngineError as error:
            answers.append(Answer(seat.engine, "", Answer.SILENT, str(error)))
    return answers
