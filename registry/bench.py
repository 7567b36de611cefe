"""The node count of an engine's bench: as it prints it, and as a commit message states it."""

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
    for line in reversed(lines):
        is_search = line.startswith("info") and not line.startswith("info string")
        if not is_search and (found := _PRINTED.search(line)):
            return int((found[1] or found[2]).replace(",", ""))
    return None


def stated(message: str) -> int | None:
    """The last one, since a squashed commit quotes those before it."""
    found = _STATED.findall(message)
    return int(found[-1].replace(",", "")) if found else None
