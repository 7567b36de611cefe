"""Parse bench figures: the nodes and speed in an engine's output, and a commit's stated nodes.

A bench is a fixed search whose node count shows that a build is the intended program.
"""

import re
from collections.abc import Sequence

_FLAGS = re.VERBOSE | re.IGNORECASE
# This matches a whole number that stands alone: `4712710` or `4,712,710`, but no part of `1.5`.
_NUMBER = r"(?<![\w.,]) (?: \d{1,3}(?:,\d{3}){1,5} | \d{1,18} ) (?![\w]|[.,]\d)"
_PER_SECOND = r"(?: [km]?nps | n(?:odes)? [ \t]* / [ \t]* s\w* )"


def _figure(label: str) -> re.Pattern[str]:
    """Return a pattern for a label with the numbers on either side of it, if there are any."""
    return re.compile(
        rf"""
        (?: (?<! depth[ ] ) (?<! time[ ] ) (?P<before> {_NUMBER} ) [ \t]+ )?     # 4712710 nodes
        \b {label} \b
        (?: [ \t:=]+ (?P<after> {_NUMBER} ) )?                                   # Nodes: 4712710
        """,
        _FLAGS,
    )


_NODES = _figure(r"nodes (?! [ \t]* / [ \t]* s ) (?: [ \t]+ searched )?")
_SPEED = _figure(r"(?: nps | nodes [ \t]* / [ \t]* s\w* )")
_MEASURE = rf"(?: {_PER_SECOND} | m?s \b )"
# This matches a unit that belongs to the number before it, as `nps` in `1234 nodes 99 nps`.
_UNIT = re.compile(
    rf"""
    [ \t]+ (?: {_MEASURE} [ \t]+ [\d.,]+ [ \t]* {_MEASURE}     # 99 nps 12 ms
               (?: [ \t]+ [\d.,]+ [ \t]* [a-z]++ )*+         # 4 threads
             | [a-z/]++                                      # 99 nps
           )
    (?! [ \t:=]* \d )                                        # but not 123456 nps 1000
    """,
    _FLAGS,
)
# This matches the progress of a single search, as in `info depth 12 nodes 3456`.
_SEARCH = re.compile(r"info \b (?! [ ] string ) .* \b (?: depth | pv | currmove ) \b", _FLAGS)

OLD_READING = " under release 0.2"
"""The suffix of `Build.bench_origin` for a count that release 0.2 read from a host's output. That
release used `_OLD_NODES`, which can pick the wrong number."""
_OLD_NODES = re.compile(
    rf"""
      (?<! depth[ ] ) (?<! time[ ] ) ( {_NUMBER} ) [ \t]+ nodes \b (?! [ \t]* [/:=] )  # 50 nodes
    | \b nodes (?: [ \t]+ searched )? [ \t:=]+ ( {_NUMBER} )                          # nodes: 50
    """,
    _FLAGS,
)

_COUNT = rf"""
    (?: {_NUMBER} [ \t]* (?: -+> | => | → ) [ \t]* )?      # the first of 1000 -> 2003
    (?P<count> {_NUMBER} )
    (?! [ \t]* (?: % | {_PER_SECOND} | ms \b | \d ) )      # not 3% faster, nor bench 128 1 13
    (?! - \d | [ \t]+ per \b )                             # not 2024-01-02, nor 25000 per move
"""
_ONE_OF_ANOTHER_COMMIT = re.compile(
    r"""
      ^ Revert [ ] " .*                                    # Revert "Tweak LMR, bench 1234567"
    | \b (?: prev\w* | old | former | last | base | main | master | parent ) \.? (?: 's )?
      [ \t]+ bench \b                                      # previous bench: 1000
    """,
    _FLAGS | re.MULTILINE,
)
# These are the ways in which a commit message states its count, the most reliable first.
_STATED = [
    re.compile(start + _COUNT, _FLAGS | re.MULTILINE)
    for start in (
        # The form `Bench: 4,712,710`. A small number before words is no count:
        # `Bench: 2 more plies`.
        r"^ [ \t*-]* bench [ \t:=]+ (?! \d{1,2} [ \t]+ (?! nodes ) [a-z] )",
        # The form `Tweak LMR (bench 4712710)`, but not `Give bench 2048 MB`.
        r"\b bench (?: [ ] is )? [ \t:=]+ (?= \d [\d,]{2} ) (?! \d{3,4} [ \t]+ (?! nodes ) [a-z] )",
        # The form `Nodes: 4712710`, at the start of a line or of a clause.
        r"(?: ^ | [(,] ) [ \t*-]* nodes (?: [ ] searched )? [ \t]* [:=] [ \t]*",
    )
]


def printed(lines: Sequence[str]) -> int | None:
    """Return the total node count in a bench's output, or None if there is none.

    The last count is taken. The `info` lines of single searches are ignored.
    """
    return _last(_NODES, lines)


def was_misread(lines: Sequence[str]) -> bool:
    """Return whether release 0.2 would read another node count in this output than `printed`.

    If so, an expected count whose origin ends with `OLD_READING` cannot be trusted.
    """
    for line in filter(_is_not_uci_info, reversed(lines)):
        if found := _OLD_NODES.search(line):
            return _as_int(found[1] or found[2]) != printed(lines)
    return False


def speed(lines: Sequence[str]) -> int | None:
    """Return the nodes per second in a bench's output, or None if there is no such figure.

    The last figure is taken. The `info` lines of single searches are ignored.
    """
    return _last(_SPEED, lines)


def _last(figure: re.Pattern[str], lines: Sequence[str]) -> int | None:
    # A line such as `info nodes 1234 nps 99` may be the total, or the progress of a search. So it
    # is read only if no other line has the figure.
    surest_last = sorted(lines, key=_is_not_uci_info)
    for line in reversed(surest_last):
        if _SEARCH.match(line):
            continue
        for found in figure.finditer(line):
            before, after = found["before"], found["after"]
            if before and (not after or _UNIT.match(line, found.end())):
                return _as_int(before)
            if after:
                return _as_int(after)
    return None


def _is_not_uci_info(line: str) -> bool:
    return not line.startswith("info") or line.startswith("info string")


def stated(message: str) -> int | None:
    """Return the bench node count that a commit message states, or None if it states none.

    If there are several in the same form, the last is taken, since a squashed commit quotes the
    earlier messages.
    """
    message = _ONE_OF_ANOTHER_COMMIT.sub("", message)
    for form in _STATED:
        if counts := form.findall(message):
            return _as_int(counts[-1])
    return None


def _as_int(number: str) -> int:
    return int(number.replace(",", ""))
