"""Generates candidate chess openings, from random moves or with an engine's `genfens` command."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from random import Random

import chess

from registry.games.outcomes import Termination
from runner.games.errors import EngineError
from runner.games.process.channel import Channel
from runner.games.process.poller import ProcessPoller
from runner.games.process.transcript import printable, shorten
from runner.job import Seat

GENFENS_PREFIX = "info string genfens "
# The longest wait for the next opening. OpenBench uses the same timeout.
GENFENS_SECONDS = 15


def shuffled_moves(board: chess.Board, random: Random) -> Iterable[chess.Move]:
    """Return the legal moves in an order that depends only on the position and on `random`."""
    moves = sorted(board.legal_moves, key=chess.Move.uci)
    random.shuffle(moves)
    return moves


def random_plies(
    board: chess.Board,
    widths: Sequence[int],
    random: Random,
    moves_in: Callable[[chess.Board, Random], Iterable[chess.Move]] = shuffled_moves,
) -> Iterator[str]:
    """Yield the FENs that random moves lead to from `board`, without those of finished games.

    `widths` has the number of moves to follow at each ply, so `[1] * 8` gives at most one position,
    after eight plies. The moves that are followed are the first that `moves_in` gives.
    """
    if board.is_game_over():
        return
    if not widths:
        yield board.fen()
        return
    for move in islice(moves_in(board, random), widths[0]):
        board.push(move)
        yield from random_plies(board, widths[1:], random, moves_in)
        board.pop()


def genfens(
    seat: Seat,
    poller: ProcessPoller,
    count: int,
    seed: int,
    arguments: str = "",
    *,
    chess960: bool = False,
) -> list[str]:
    """Return the FENs of `count` openings that the engine makes, without those of finished games.

    The interface is OpenBench's: the program gets `genfens N seed S book None ARGUMENTS` and `quit`
    as two arguments, and prints `info string genfens FEN` for each opening. Raise EngineError if it
    ends early, falls silent or prints an illegal position.
    """
    command = f"genfens {count} seed {seed} book None {arguments}".strip()
    process = poller.spawn([*seat.argv, command, "quit"], seat.workdir)
    # An engine that ignores its arguments would otherwise wait for input.
    process.close_stdin()
    channel, boards = Channel(poller, process, seat.name), list[chess.Board]()
    try:
        while len(boards) < count:
            lines = channel.lines(poller.now() + GENFENS_SECONDS)
            if not (line := next((text for text in lines if text.startswith(GENFENS_PREFIX)), "")):
                raise EngineError(Termination.TIMEOUT, f"gave none for {GENFENS_SECONDS} s")
            boards.append(_legal_board(line.removeprefix(GENFENS_PREFIX), chess960))
    except EngineError as error:
        problem = f"answered `{command}` with {len(boards)} openings and then {error}"
        if not boards and error.termination is not Termination.PROTOCOL_ERROR:
            problem = f"seems to have no genfens: it {problem}"
        raise EngineError(error.termination, problem) from None
    finally:
        poller.kill(process)
    return [board.fen() for board in boards if not board.is_game_over()]


def _legal_board(fen: str, chess960: bool) -> chess.Board:
    """Return the board of `fen`. Raise EngineError if that is not a valid position."""
    try:
        board = chess.Board(fen, chess960=chess960)
    except ValueError:
        board = chess.Board.empty()
    if not board.is_valid():
        game = "Chess960" if chess960 else "standard chess"
        problem = f"printed `{printable(shorten(fen, 100))}`, which is not {game}"
        raise EngineError(Termination.PROTOCOL_ERROR, problem)
    return board
