"""A game's record in the form of PGN: tags, moves with comments, and the result."""

from collections.abc import Iterable, Iterator, Mapping

from registry.conditions import time_control
from registry.formats.pgn import write_tags
from registry.games.outcomes import PGN_RESULT, Termination
from runner.job import Job, Limit, Outcome

WIDTH = 79
TIME_FACTOR = "TimeFactor"
"""A job with this tag has its nominal time control among its tags too."""
_UNSAFE = frozenset("{}[]%")
_TERMINATION_TAG = {
    Termination.ACTION_LIMIT: "adjudication",
    Termination.ADJUDICATED_DRAW: "adjudication",
    Termination.RESIGNATION: "adjudication",
    Termination.TABLEBASE: "adjudication",
    Termination.TIME_FORFEIT: "time forfeit",
    Termination.TIMEOUT: "time forfeit",
    Termination.CRASH: "abandoned",
    Termination.PROTOCOL_ERROR: "rules infraction",
    Termination.ILLEGAL_MOVE: "rules infraction",
    Termination.NO_MOVE: "rules infraction",
}


def write(job: Job, own_tags: Mapping[str, str], words: Iterable[str], outcome: Outcome) -> str:
    result = PGN_RESULT[outcome.result]
    tags = {
        **{name: job.tags.get(name, "?") for name in ("Event", "Site", "Date", "Round")},
        "White": job.white.name,
        "Black": job.black.name,
        "Result": result,
        **job.tags,
        "Termination": _TERMINATION_TAG.get(outcome.termination, "normal"),
    }
    if TIME_FACTOR not in tags:
        tags |= time_tags(job)
    ending = [*as_comment(outcome.reason).split(), result]
    return write_tags({**tags, **own_tags}) + "\n" + "\n".join(_wrapped([*words, *ending])) + "\n"


def time_tags(job: Job) -> dict[str, str]:
    white, black = _time_control(job.white.limit), _time_control(job.black.limit)
    if white == black:
        return {"TimeControl": white}
    return {"WhiteTimeControl": white, "BlackTimeControl": black}


def as_comment(text: str) -> str:
    if not text.isprintable() or not _UNSAFE.isdisjoint(text):
        text = "".join(c if c.isprintable() and c not in _UNSAFE else "?" for c in text)
    return f"{{{text}}}"


def _time_control(limit: Limit) -> str:
    if limit.tc:
        return str(time_control.parse(limit.tc))
    return f"{limit.movetime / 1000:g}/move" if limit.movetime else "-"


def _wrapped(words: Iterable[str]) -> Iterator[str]:
    line = ""
    for word in words:
        if line and len(line) + 1 + len(word) > WIDTH:
            yield line
            line = ""
        line += f" {word}" if line else word
    yield line
