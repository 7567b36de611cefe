"""Writes a game's record in the style of PGN: tags, moves with comments, and the result."""

from collections.abc import Iterable, Mapping

from registry.conditions import time_control
from registry.formats import scoresheet
from registry.formats.pgn import write_tags
from registry.games.outcomes import PGN_RESULT, Termination
from runner.job import Job, Limit, Outcome

TIME_FACTOR = "TimeFactor"
"""The tag of a job whose time limits were scaled. Its tags already have the unscaled limits."""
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
    """Return a whole record. `own_tags` are the game's extra tags, and `words` are its moves."""
    return scoresheet.write(header(job, own_tags, outcome), [*words, *ending(outcome).split()])


def ending(outcome: Outcome) -> str:
    """Return the end of the move text, such as `{White mates.} 1-0`."""
    return f"{as_comment(outcome.reason)} {PGN_RESULT[outcome.result]}"


def header(job: Job, own_tags: Mapping[str, str], outcome: Outcome) -> str:
    """Return the tag section, with the game's `own_tags` after the standard ones."""
    tags = {
        **{name: job.tags.get(name, "?") for name in ("Event", "Site", "Date", "Round")},
        "White": job.white.name,
        "Black": job.black.name,
        "Result": PGN_RESULT[outcome.result],
        **job.tags,
        "Termination": _TERMINATION_TAG.get(outcome.termination, "normal"),
    }
    if TIME_FACTOR not in tags:
        tags |= time_tags(job)
    return write_tags({**tags, **own_tags})


def time_tags(job: Job) -> dict[str, str]:
    """Return the `TimeControl` tag, or a tag for each side if their time limits differ."""
    white, black = _time_control(job.white.limit), _time_control(job.black.limit)
    if white == black:
        return {"TimeControl": white}
    return {"WhiteTimeControl": white, "BlackTimeControl": black}


def as_comment(text: str) -> str:
    """Return `text` in braces, with `?` for each character that could break a PGN comment."""
    if not text.isprintable() or not _UNSAFE.isdisjoint(text):
        text = "".join(c if c.isprintable() and c not in _UNSAFE else "?" for c in text)
    return f"{{{text}}}"


def _time_control(limit: Limit) -> str:
    if limit.tc:
        return str(time_control.parse(limit.tc))
    return f"{limit.movetime / 1000:g}/move" if limit.movetime else "-"
