"""Formats field names and playing conditions as text for the web pages, with their units."""

import re

from registry.conditions import CONDITIONS, Given, flag
from registry.formats.time_tags import NO_CLOCK

_LABELS = {
    "movetime": "Move time",
    "tc": "Clock",
    "k_factor": "K",
    "sprt": "SPRT",
    "tries": "Options to try",
    "repo": "Repository",
    "dir": "Directory",
    "register": "Register as",
    "agent": "Python agent",
    "max_parallel": "Cap",
    "rating": "Start rating",
    "white_pov": "Scores from White's side",
    "workdir": "Working directory",
    "pgn": "PGN file",
    "drop_record": "Drop its record",
}
_UNITS = {"MS": "ms", "CP": "cp", "SECONDS": "s"}
_LIMITS = {"movetime": "{} a move", "tc": "{}", "nodes": "{} nodes a move"}
_BY_FLAG = {flag(name): name for name in CONDITIONS}
# Matches a condition's flag, and its value if that is numeric, as in `--tc 10+0.1`.
_FLAG = rf"""
    (?<! [\w=/-] ) ( {"|".join(_BY_FLAG)} ) (?! [\w=-] )        # --tc
    (?: [ ] ( \d (?: [\d.+/:]* \d )? ) )?                       # 10+0.1
"""
# Matches one or more such flags in a row, as in `--nodes 1000 --chess960`.
_FLAGS = re.compile(rf"{_FLAG} (?: [ ] {_FLAG} )*", re.VERBOSE)


def label(name: str) -> str:
    """Return the display label of the field or condition `name`, such as "Clock" for `tc`."""
    return _LABELS.get(name, name.replace("_", " ").capitalize())


def value(name: str, given: object) -> str:
    """Return the value `given` of the condition `name` as text with its unit, as in `8+0.08 s`."""
    if isinstance(given, bool):
        return "yes" if given else "no"
    unit = _UNITS.get(CONDITIONS[name].metavar, "") if name in CONDITIONS else ""
    text = f"{given:,}" if isinstance(given, int) else str(given)
    if name == "tc":
        # An imported list may have any text here.
        return "no clock" if text == NO_CLOCK else text.replace("_vs_", " s against ") + " s"
    return f"{text} {unit}".strip()


def phrase(conditions: Given) -> str:
    """Return `conditions` in words, as in `100 ms a move, chess960, resign score 900 cp`."""
    return ", ".join(_phrase(name, given) for name, given in conditions.items())


def _phrase(name: str, given: object) -> str:
    if given is True:
        return label(name).lower()
    if name in _LIMITS:
        return _LIMITS[name].format(value(name, given))
    return f"{label(name).lower()} {value(name, given)}"


def without_flags(text: str) -> str:
    """Return `text` with the command-line flags of conditions replaced by words.

    Indented lines are left as they are, because they quote an engine's output.
    """
    lines = text.split("\n")
    return "\n".join(line if line[:1].isspace() else _FLAGS.sub(_worded, line) for line in lines)


def _worded(found: re.Match[str]) -> str:
    """Return the words for a match of `_FLAGS`. A single flag without a value gives its label."""
    named = [(_BY_FLAG[option], given) for option, given in re.findall(_FLAG, found[0], re.VERBOSE)]
    if len(named) == 1 and not named[0][1]:
        return f"“{label(named[0][0])}”"
    return phrase({name: given or True for name, given in named})
