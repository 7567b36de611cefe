"""OpenSpiel's Go, with the rules that GTP engines expect: dead stones, and positional superko.

OpenSpiel counts every stone as alive and calls a repeated position a draw. A game between two
Python agents keeps those rules, because an agent sees only OpenSpiel's state.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from registry.games.outcomes import BLACK, DRAW, VOID, WHITE, Termination
from registry.programs import agents
from runner.games.moves import Reply
from runner.games.process.poller import ProcessPoller
from runner.job import Job, Outcome

from .openspiel import OpenSpielRules

COLUMNS = "abcdefghjklmnopqrstuvwxyz"
BLACK_STONE, WHITE_STONE, EMPTY = "X", "O", "+"
Point = tuple[int, int]


class GoRules(OpenSpielRules):
    """A game of Go. The arena's White moves first, and so has the black stones."""

    def __init__(self, job: Job, poller: ProcessPoller) -> None:
        self._agent_count = sum(seat.protocol == agents.PROTOCOL for seat in (job.white, job.black))
        self._earlier_boards: set[str] = set()
        self._disputed_board = ""
        self._decided: Outcome | None = None
        super().__init__(job, poller)

    def apply(self, reply: Reply) -> None:
        side = self.mover()
        super().apply(reply)
        if (
            self._agent_count < 2
            and not self._has_passed()
            and self._board() in self._earlier_boards
        ):
            stones, winner = ("black", BLACK) if side == WHITE else ("white", WHITE)
            move = len(self._actions)
            reason = f"The {stones} stones repeat a position at move {move}, and lose."
            self._decided = Outcome(winner, Termination.GAME_OVER, reason)

    def needs_dead_stones(self) -> bool:
        return self._agent_count < 2 and not self._decided and self._state.is_terminal()

    def settle(self, dead: Iterable[set[str]]) -> None:
        """End the game if both lists of `dead` stones give the same winner.

        Otherwise play resumes. The game is void instead if an agent is playing, if the same board
        was the last to be disputed, or if the game has reached its maximum length.
        """
        board = self._board()
        leads = sorted(black_lead(board, points, self.position.settings["komi"]) for points in dead)
        if _winner(leads[0]) == _winner(leads[-1]):
            self._decided = self._ending(_winner(leads[0]), _score_text(leads))
        elif self._agent_count or board == self._disputed_board or self._is_at_maximum_length():
            reason = "The players disagree about the dead stones, which decide who wins."
            self._decided = replace(self._ending(VOID, reason), termination=Termination.DISPUTED)
        else:
            self._disputed_board = board
            self._play_on()

    def outcome(self) -> Outcome | None:
        return self._decided or super().outcome()

    def _push(self, action: int, remark: str) -> None:
        if self._agent_count < 2:
            self._earlier_boards.add(self._board())
        super()._push(action, remark)

    def _play_on(self) -> None:
        """Resume play by removing the last two passes, after which OpenSpiel's game is over.

        The passes stay in `position.names`, because the engines have already been sent them.
        """
        for step in reversed(self._state.full_history()[-2:]):
            self._state.undo_action(step.player, step.action)
        del self._actions[-2:]
        self._words[-2:] = ["{Both pass and disagree about the dead stones. Play goes on.}"]

    def _has_passed(self) -> bool:
        return self._names[-1].lower().endswith("pass")

    def _board(self) -> str:
        """Return the rows of OpenSpiel's diagram, from row 1 up, as in `+XO++ +X+++ ...`."""
        rows = str(self._state).strip().splitlines()[2:-1]
        return " ".join(row.split()[1] for row in reversed(rows))


def black_lead(board: str, dead: set[str], komi: float) -> float:
    """Return the black stones' lead by area scoring, after `komi` and without the `dead` stones.

    A colour scores its living stones and the empty regions that only they touch.
    """
    points = {
        (x, y): EMPTY if f"{COLUMNS[x]}{y + 1}" in dead else stone
        for y, row in enumerate(board.split())
        for x, stone in enumerate(row)
    }
    return _reach(points, BLACK_STONE) - _reach(points, WHITE_STONE) - komi


def _reach(points: Mapping[Point, str], stone: str) -> int:
    """Count a colour's stones and the empty points that are connected to them.

    A region that both colours touch counts for both, and so cancels out of the lead.
    """
    reached = {point for point, content in points.items() if content == stone}
    unvisited = list(reached)
    while unvisited:
        x, y = unvisited.pop()
        for neighbour in ((x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)):
            if points.get(neighbour) == EMPTY and neighbour not in reached:
                reached.add(neighbour)
                unvisited.append(neighbour)
    return len(reached)


def _winner(lead: float) -> str:
    """Return the arena's side that wins if the black stones lead by `lead`, or DRAW."""
    if not lead:
        return DRAW
    return WHITE if lead > 0 else BLACK


def _score_text(leads: list[float]) -> str:
    """Return a sentence with the winner and the margin, or both margins if `leads` differ."""
    if not leads[0]:
        return "Draw by an even score."
    stones = "black" if leads[0] > 0 else "white"
    margins = " or ".join(f"{margin:g}" for margin in sorted(set(map(abs, leads))))
    return f"The {stones} stones win by {margins}."
