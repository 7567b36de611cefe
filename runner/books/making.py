"""Finds openings whose score, by an engine's search, lies in a range.

The work is cut into numbered parts. A part depends only on the seed and its number, and parts are
joined in order, so the number of engine processes does not change the book.
"""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import count
from math import prod
from queue import SimpleQueue
from random import Random
from typing import NamedTuple

import chess

from registry.book.request import BookRequest
from registry.errors import InvalidError
from registry.games.outcomes import BLACK, WHITE, Termination
from runner.books import sources
from runner.games import protocols
from runner.games.errors import EngineError
from runner.games.moves import Position, Reply
from runner.games.process.poller import ProcessPoller, Stop
from runner.games.protocols.base import Protocol, Turn
from runner.job import Job, Limit, Seat

MATE = 100_000
GENFENS_PER_PART = 64
CACHED_SEARCHES = 20_000
# In the first `FREE_PLIES` plies of a line, both sides may play any move that loses at most
# `SOUND_MOVE` centipawns.
FREE_PLIES, SOUND_MOVE = 3, 35
# After those plies, each move of the weaker side may lose this many centipawns, or more if the
# range could not be reached otherwise.
WEAK_MOVE = 80
# In a large book, lines branch at the weaker side's last moves, so that they share the searches of
# the moves before. `BRANCHES` has the number of branches at the last such move, the one before it,
# and so on. Lines branch only as far as the book still needs `MIN_STEMS` separate stems.
BRANCHES, MIN_STEMS = (10, 3, 2), 1000
# A move passes the quick search even if it is this many centipawns short of the score that the line
# should have reached by then.
QUICK_SLACK = 15
# A position is abandoned after this many unsuitable moves in a row, as it probably holds a threat.
MAX_MISSES = 8
# The search is given up after this many positions, or this many parts, without a new opening.
MAX_FRUITLESS_POSITIONS, MAX_FRUITLESS_PARTS = 1000, 200


class _Searched(NamedTuple):
    """The result of one search."""

    score: int
    """The score in centipawns, from the point of view of the side to move."""
    best_move: str


def make(job: Job, request: BookRequest, progress: Callable[[int], None]) -> list[str]:
    """Return the FENs of the book that `request` describes, scored by the engine `job.white`.

    The score may favour either side. `progress` is called with the number of openings found so far.
    Raise EngineError if the engine fails, and InvalidError if too few openings are in the range.
    """
    book: dict[str, str] = {}
    fruitless = list[int]()
    with closing(_parts(job, request)) as parts:
        while len(book) < request.count:
            (found, tried), before = next(parts), len(book)
            for fen in found:
                # Two FENs that differ only in their move counters are the same opening.
                book.setdefault(fen.rsplit(" ", 2)[0], fen)
            fruitless = [] if len(book) > before else [*fruitless, tried]
            if sum(fruitless) >= MAX_FRUITLESS_POSITIONS or len(fruitless) >= MAX_FRUITLESS_PARTS:
                raise InvalidError(
                    f"Only {len(book):,} of {request.count:,} openings were found before the "
                    f"search stopped finding new ones that score {request.score_range}. Widen the "
                    "range, or ask for fewer or longer openings."
                )
            progress(min(len(book), request.count))
    return list(book.values())[: request.count]


def _parts(job: Job, request: BookRequest) -> Generator[tuple[list[str], int]]:
    """Yield each part's openings in order, with the number of positions that it has scored."""
    idle, ended = SimpleQueue[_Finder](), threading.Event()

    def find(number: int) -> tuple[list[str], int]:
        finder = idle.get()
        try:
            return finder.part(number)
        except EngineError as error:
            raise finder.explained(error) from None
        finally:
            idle.put(finder)

    with ExitStack() as stack:
        for _ in range(request.jobs):
            poller = ProcessPoller(lambda: Stop.NOW if ended.is_set() else Stop.NO)
            idle.put(_Finder(job, request, stack.enter_context(poller)))
        threads = ThreadPoolExecutor(request.jobs)
        stack.callback(threads.shutdown, cancel_futures=True)
        stack.callback(ended.set)
        numbers = count()
        waiting = deque(threads.submit(find, next(numbers)) for _ in range(2 * request.jobs))
        while True:
            yield waiting.popleft().result()
            waiting.append(threads.submit(find, next(numbers)))


class _Finder:
    """One engine process, which works on one part of the book at a time."""

    def __init__(self, job: Job, request: BookRequest, poller: ProcessPoller) -> None:
        self.job, self.request, self.poller = job, request, poller
        nodes, depth = request.nodes, request.search_depth
        quick = Limit(nodes=nodes and max(nodes // 4, 1), depth=depth and max(2 * depth // 3, 1))
        self._full = replace(job.white, limit=Limit(nodes=nodes, depth=depth))
        self._quick = replace(job.white, limit=quick)
        self._engine: Protocol | None = None
        self._cached_score = lru_cache(CACHED_SEARCHES)(self._full_score)
        self._searched: dict[int, _Searched] = {}
        """The quick search after each of the weaker side's moves in the current line, by ply."""

    def part(self, number: int) -> tuple[list[str], int]:
        """Return the openings that part `number` finds in the range, and how many it has scored."""
        request, random = self.request, Random(f"{self.request.seed} {number}")
        if request.genfens:
            seed, arguments = random.getrandbits(31), request.genfens_args
            fens = sources.genfens(self.job.white, self.poller, GENFENS_PER_PART, seed, arguments)
        else:
            fens = list(sources.random_plies(chess.Board(), self._widths(), random, self._moves))
        kept = [
            f for f in fens if request.min_score <= abs(self._cached_score(f)) <= request.max_score
        ]
        return kept, len(fens)

    def explained(self, error: EngineError) -> EngineError:
        """Return `error` with the engine's last `info string` lines, which often give the cause."""
        return self._engine.with_info_strings(error) if self._engine else error

    def _widths(self) -> list[int]:
        """Return the number of moves to follow at each ply."""
        widths = [1] * self.request.line_plies
        for ply, branches in zip(range(len(widths), FREE_PLIES, -2), BRANCHES, strict=False):
            if self.request.count >= MIN_STEMS * prod(widths) * branches:
                widths[ply - 1] = branches
        return widths

    def _moves(self, board: chess.Board, random: Random) -> Iterator[chess.Move]:
        """Return the moves that a line may go on with, in random order.

        The side that makes the line's last move is the weaker one. Each of its moves gives away a
        little, so that the line ends in the range, and the other side answers with its best move.
        """
        ply, plies = board.ply() + 1, self.request.line_plies
        is_weaker = (plies - ply) % 2 == 0
        if ply <= FREE_PLIES or (ply == FREE_PLIES + 1 and not is_weaker):
            worst = self._sound_loss - self._cached_score(board.fen())
            return (
                move
                for move, fen in self._candidates(board, random)
                if self._cached_score(fen) <= worst
            )
        if is_weaker:
            return self._weak_moves(board, random)
        best = self._searched[ply - 1].best_move
        return (move for move in board.legal_moves if move.uci() == best)

    @cached_property
    def _sound_loss(self) -> int:
        """The centipawns that a move may lose in a line's first plies.

        A search that favours the side to move sees a loss even in the best first move.
        """
        board = chess.Board()
        after_best = min(self._cached_score(fen) for _, fen in self._candidates(board, Random(0)))
        return SOUND_MOVE + max(self._cached_score(board.fen()) + after_best, 0)

    def _weak_moves(self, board: chess.Board, random: Random) -> Iterator[chess.Move]:
        """Yield the weaker side's moves that keep the line on course for the score range.

        The score of a quick search must grow in proportion to the ply, up to the range at the last
        ply, and no single move may lose too much.
        """
        request, ply = self.request, board.ply() + 1
        if is_first := ply <= FREE_PLIES + 2:
            self._new_game()
        before = 0 if is_first else self._searched[ply - 2].score
        worst = max(WEAK_MOVE, 4 * request.min_score // request.line_plies)
        low = request.min_score * ply / request.line_plies - QUICK_SLACK
        high = min(request.max_score, before + worst)
        misses = 0
        for move, fen in self._candidates(board, random):
            self._searched[ply] = self._search(fen, self._quick)
            if low <= self._searched[ply].score <= high:
                misses = 0
                yield move
            elif (misses := misses + 1) == MAX_MISSES:
                return

    def _candidates(self, board: chess.Board, random: Random) -> Iterator[tuple[chess.Move, str]]:
        """Yield each move that is worth a search, in random order, with the FEN after it."""
        for move in sources.shuffled_moves(board, random):
            if _is_implausible(board, move):
                continue
            board.push(move)
            fen = board.fen() if any(board.legal_moves) else ""
            board.pop()
            if fen:
                yield move, fen

    def _full_score(self, fen: str) -> int:
        self._new_game()
        return self._search(fen, self._full).score

    def _new_game(self) -> None:
        """Clear the engine's hash table, so that what follows depends on no earlier search."""
        deadline, seat = self.poller.now() + self.job.conditions.start_deadline, self.job.white
        if not self._engine:
            self._engine = protocols.start(seat, self.job, self.poller, seat.name)
            self._engine = protocols.configured(self._engine, deadline)
        self._engine.new_game(deadline)

    def _search(self, fen: str, seat: Seat) -> _Searched:
        assert self._engine
        engine, reply = self._engine, Reply()
        side = WHITE if fen.split()[1] == "w" else BLACK
        engine.seat = seat
        try:
            engine.search(Turn(Position(fen, (), current=lambda: fen), side, {}), reply)
            self.poller.log.catch_up()
            if not reply.score:
                raise EngineError(Termination.PROTOCOL_ERROR, "gave no score")
        except EngineError as error:
            raise EngineError(error.termination, f"{error} in the position {fen}") from None
        score = reply.score.value
        if reply.score.mate:
            score = MATE if score > 0 else -MATE
        return _Searched(
            -score if seat.white_pov and side == BLACK else score, "".join(reply.moves)
        )


def _is_implausible(board: chess.Board, move: chess.Move) -> bool:
    """Return whether a quiet `move` moves the king, or puts a piece where it is easily taken."""
    piece, square = board.piece_type_at(move.from_square), move.to_square
    if piece == chess.PAWN or board.is_capture(move) or board.is_castling(move):
        return False
    attackers = board.attackers_mask(not board.turn, square)
    defenders = board.attackers(board.turn, square) - chess.SquareSet([move.from_square])
    return piece == chess.KING or bool(attackers & board.pawns or (attackers and not defenders))
