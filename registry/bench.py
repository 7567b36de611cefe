"""An engine's bench: the count and speed that it prints, and the count in a commit message."""

import re
from collections.abc import Sequence

_NUMBER = r"(?<![\w.,]) (\d{1,3}(?:,\d{3}){1,5} | \d{1,18}) (?![\w]|[.,]\d)"
_PRINTED = re.compile(
    rf"""
      (?<! depth[ ] ) (?<! time[ ] )
      {_NUMBER} [ \t]+ nodes \b (?! [ \t]* [/:=] )           # 4712710 nodes 1323423 nps
    | \b nodes (?: [ \t]+ searched )? [ \t:=]+ {_NUMBER}     # Nodes searched  : 4712710
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SPEED = re.compile(
    rf"""
      {_NUMBER} [ \t]+ (?: nps | nodes/s\w* ) \b (?! [ \t:=]* \d )     # 4712710 nodes 1323423 nps
    | \b (?: nps | nodes [ \t]* / [ \t]* s\w* ) [ \t:=]+ {_NUMBER}      # Nodes/second    : 1323423
    """,
    re.VERBOSE | re.IGNORECASE,
)
_STATED = re.compile(
    rf"""
    (?: \b bench [ \t]* [:=] [ \t]*     # Bench: 4,712,710
      | ^ [ \t]* bench [ \t]+ (?= [\d,]+ \s* $ )     # bench 4712710, alone on its line
    ) {_NUMBER} (?! [ \t]* (?: % | (?! nodes \b ) [a-z] ) )     # not `bench: 3% faster`
    """,
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)


def printed(lines: Sequence[str]) -> int | None:
    """The last count of nodes, leaving out those of single searches."""
    return _last(_PRINTED, lines)


def speed(lines: Sequence[str]) -> int | None:
    """The last figure of nodes a second, leaving out those of single searches."""
    return _last(_SPEED, lines)


def _last(pattern: re.Pattern[str], lines: Sequence[str]) -> int | None:
    for line in reversed(lines):
        is_search = line.startswith("info") and not line.startswith("info string")
        if not is_search and (found := pattern.search(line)):
            return int((found[1] or found[2]).replace(",", ""))
    return None


def stated(message: str) -> int | None:
    """The last one, since a squashed commit quotes those before it."""
    found = _STATED.findall(message)
    return int(found[-1].replace(",", "")) if found else None
