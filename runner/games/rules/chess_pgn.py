"""Writes a chess game as PGN."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from runner.games.moves import Score
from runner.job import Job, Outcome

from . import record_text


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
    tags = {"Variant": job.variant} if job.variant else {}
    if fen:
        tags |= {"SetUp": "1", "FEN": fen}
    return record_text.write(job, tags, _movetext(plies), outcome)


def _movetext(plies: Iterable[Ply]) -> Iterator[str]:
    for index, ply in enumerate(plies):
        number = f"{ply.number}. " if ply.white else "" if index else f"{ply.number}... "
        yield number + ply.san
        yield f"{{{ply.comment}}}"
