"""Guess an engine's family, which is the program that it is a version of, from its name."""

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
    if not version:
        return name
    return name[: version.start()].rstrip(" _-") or name


def key(family: str) -> str:
    """Return a key for comparing family names, under which `Fairy-Max` equals `fairy max`."""
    return re.sub(r"[\s_-]", "", family.casefold())
