"""Writes a chess game as PGN."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from registry import time_control
from registry.formats.pgn import write_tags
from registry.outcomes import PGN_RESULT, Termination
from runner.games.moves import Score
from runner.job import Job, Limit, Outcome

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


def write(job: Job, fen: str | None, plies: Iterable[Ply], outcome: Outcome) -> str:
    result = PGN_RESULT[outcome.result]
    tags = {
        **{name: job.tags.get(name, "?") for name in ("Event", "Site", "Date", "Round")},
        "White": job.white.name,
        "Black": job.black.name,
        "Result": result,
        **job.tags,
        "Termination": _TERMINATION_TAG.get(outcome.termination, "normal"),
    }
    white, black = _time_control(job.white.limit), _time_control(job.black.limit)
    if white == black:
        tags["TimeControl"] = white
    else:
        tags |= {"WhiteTimeControl": white, "BlackTimeControl": black}
    if job.variant:
        tags["Variant"] = job.variant
    if fen:
        tags |= {"SetUp": "1", "FEN": fen}
    reason = "".join(c if c.isprintable() and c not in "{}[]%" else "?" for c in outcome.reason)
    words = [*_movetext(plies), *f"{{{reason}}}".split(), result]
    return write_tags(tags) + "\n" + "\n".join(_wrapped(words)) + "\n"


def _time_control(limit: Limit) -> str:
    if limit.tc:
        return str(time_control.parse(limit.tc))
    return f"{limit.movetime / 1000:g}/move" if limit.movetime else "-"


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
