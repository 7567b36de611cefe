"""Parse a game's result, in the many ways that people and programs write it."""

import re
from functools import lru_cache

STANDARD = {"white": "1-0", "black": "0-1", "draw": "1/2-1/2"}

_DASH = r"[-\u2010-\u2015\u2212\uff0d]"
_TO = rf"[^\S\n]{{0,3}} (?: {_DASH}{{1,2}} | : ) [^\S\n]{{0,3}}"
_ONE = r"1 (?: [.,]0 )?"
_NIL = r"(?: 0 (?: [.,]0 )? | O )"
_HALF = r"(?: 1[/\u2044]2 | ½ | 0?[.,]5 )"
_SCORE = rf"""
      (?P<white> {_ONE} {_TO} {_NIL} | \+ : {_DASH} )                       # 1-0, 1 : 0, +:-
    | (?P<black> {_NIL} {_TO} {_ONE} | {_DASH} : \+ )                       # 0-1, 0.0-1.0
    | (?P<draw>  {_HALF} {_TO} {_HALF} | 1[/\u2044]2 | ½ | = {_TO} = )      # 0.5-0.5, 1/2, =-=
"""
# This matches a result or `*` at the end of the text, after a space, a comment or a move's suffix.
_ENDING = re.compile(rf"(?<! [^\s}})#+!?] ) (?: {_SCORE} | \* ) \Z", re.VERBOSE)
_LAST_CHARACTERS = frozenset("0125O½*=+-\u2010\u2011\u2012\u2013\u2014\u2015\u2212\uff0d")
_LONGEST_ENDING = 16
_USUAL_ENDINGS = tuple(f" {score}" for score in STANDARD.values())

_WHOLE = re.compile(_SCORE, re.VERBOSE)
# Among the moves these signs evaluate a position, so they count as a result only in a tag.
_TAG_ONLY = re.compile(
    rf"""
      (?P<white> \+ \ ? [/:]? \ ? {_DASH}{{1,2}} | 1/0 | white (?: \ wins | \ won )? )    # +/-
    | (?P<black> {_DASH}{{1,2}} \ ? [/:]? \ ? \+ | 0/1 | black (?: \ wins | \ won )? )    # -/+
    | (?P<draw>  = (?: /?= )? | {_HALF} (?: [/\ ] {_HALF} )? | drawn? | remis )           # ½/½
    """,
    re.VERBOSE | re.IGNORECASE,
)
_REMARK = re.compile(
    r"""
      [ ]? \( [^()]* \) $       # the remark in `1-0 (time)`
    | [ ] (?: ff | forfeit ) $  # in `1-0 ff`
    | (?<= [01] ) f             # in `1F-0F`
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SCORE_LIKE = re.compile(
    rf"""
    (?! 0{_DASH}0 (?: {_DASH}0 )? \Z )              # not castling
    [\d½][\d½.,/]* (?: {_DASH} | [:_] ) [\d½.,/]+   # 2-0, 1/3-2/3
    """,
    re.VERBOSE,
)


def read(text: str) -> str | None:
    """Return `white`, `black` or `draw` for a Result tag or a closing result such as `1-0`.

    Return None if `text` states no result.
    """
    return _read(text) if len(text) <= 100 else None


@lru_cache
def _read(text: str) -> str | None:
    plain = _REMARK.sub("", " ".join(text.split()))
    found = _WHOLE.fullmatch(plain) or _TAG_ONLY.fullmatch(plain)
    return found.lastgroup if found else None


def ending(moves: str) -> str | None:
    """Return the result or `*` at the very end of `moves`, as it is written, or None."""
    if moves[-1:] not in _LAST_CHARACTERS:
        return None
    if moves.endswith(_USUAL_ENDINGS):
        return moves.rpartition(" ")[2]
    found = _ENDING.search(moves, max(0, len(moves) - _LONGEST_ENDING))
    return found[0] if found else None


def means_unfinished(tag: str) -> bool:
    """Return whether a Result tag states no result, as `*`, `?` or an empty tag does."""
    return not tag.strip("*?- \t")


def looks_like_result(word: str) -> bool:
    """Return whether `word` looks like a result, either a valid one or one such as `2-0`."""
    return bool(_SCORE_LIKE.fullmatch(word) or read(word))
