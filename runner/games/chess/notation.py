"""Writes a chess game as PGN."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from registry.outcomes import PGN_RESULT, Termination
from runner.games.values import Limit, Outcome, Setup

from .info import Score

WIDTH = 79
_TERMINATION_TAG = {
    Termination.ACTION_LIMIT: "adjudication",
    Termination.ADJUDICATED_DRAW: "adjudication",
    Termination.RESIGNATION: "adjudication",
    Termination.TIME_FORFEIT: "time forfeit",
    Termination.TIMEOUT: "time forfeit",
    Termination.CRASH: "abandoned",
    Termination.PROTOCOL_ERROR: "rules infraction",
    Termination.ILLEGAL_MOVE: "rules infraction",
    Termination.NO_MOVE: "rules infraction",
}


class Ply(NamedTuple):
    number: int
    white: bool
    san: str
    comment: str


def comment(score: Score | None, depth: object, seconds: float) -> str:
    """`+0.13/12 0.290s`: the mover's score in pawns, the depth, and the time taken."""
    if score is None:
        return f"{seconds:.3f}s"
    sign = "+" if score.value > 0 else ""
    shown = sign + (str(score) if score.mate else f"{score.value / 100:.2f}")
    return f"{shown}/{depth or 0} {seconds:.3f}s"


def write(setup: Setup, fen: str | None, plies: Iterable[Ply], outcome: Outcome) -> str:
    result = PGN_RESULT[outcome.result]
    tags = {
        **{name: setup.tags.get(name, "?") for name in ("Event", "Site", "Date", "Round")},
        "White": setup.white.name,
        "Black": setup.black.name,
        "Result": result,
        **setup.tags,
        "Termination": _TERMINATION_TAG.get(outcome.termination, "normal"),
        "TimeControl": _time_control(setup.limit),
        **({"Variant": "Chess960"} if setup.chess960 else {}),
        **({"SetUp": "1", "FEN": fen} if fen else {}),
    }
    header = "".join(f'[{name} "{_escaped(value)}"]\n' for name, value in tags.items())
    reason = "".join(c if c.isprintable() and c not in "{}[]%" else "?" for c in outcome.reason)
    words = [*_movetext(plies), *f"{{{reason}}}".split(), result]
    return header + "\n" + "\n".join(_wrapped(words)) + "\n"


def _escaped(value: str) -> str:
    return value.replace("\\", "\\\\").replace('"', '\\"')


def _time_control(limit: Limit) -> str:
    if clock := limit.clock:
        moves = f"{clock.moves}/" if clock.moves else ""
        return f"{moves}{clock.base:g}" + (f"+{clock.increment:g}" if clock.increment else "")
    return f"{limit.movetime_ms / 1000:g}/move" if limit.movetime_ms else "-"


def _movetext(plies: Iterable[Ply]) -> Iterator[str]:
    for index, ply in enumerate(plies):
        number = f"{ply.number}. " if ply.white else "" if index else f"{ply.number}... "
        yield number + ply.san
        yield f"{{{ply.comment}}}"


def _wrapped(words: Iterable[str]) -> Iterator[str]:
    line = ""
    for word in words:
        if line and len(line) + 1 + len(word) > WIDTH:
            yield line
            line = ""
        line += f" {word}" if line else word
    yield line
