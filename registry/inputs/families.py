"""Guesses from an engine's name which program it is a version of."""

import re

_VERSION = re.compile(
    r"""
      [ _@-] v? \d                   # Alder 1.0, net-200, Alder_v2
    | @ | \+ screen \d               # mine@main, mine+screen7
    | [ ] [^ ]* \d                   # Alder r12, Alder a1b2c3d
    | [ ] (?-i: II | III | IV ) \b   # Alder III
    | [ ]? [(\[]                     # Alder (old)
    | [ _-] (?: dev | beta | alpha | master | latest | nightly ) (?! [a-z] )
    | (?<= [a-z] ) \d+ \. \d         # Alder1.0
    | (?<= [a-z]{4} ) \d+ $          # Alder17, but not Lc0 or ice4
    """,
    re.VERBOSE | re.IGNORECASE,
)


def guess(name: str) -> str:
    """Return the name up to its version: `Alder 1.0` and `Alder 2.1 4CPU` give `Alder`."""
    version = _VERSION.search(name, 1)
    return name[: version.start()].rstrip(" _-") or name if version else name


def key(family: str) -> str:
    """Return what is equal for two spellings of a family, such as `Fairy-Max` and `fairy max`."""
    return re.sub(r"[\s_-]", "", family.casefold())
