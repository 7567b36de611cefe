"""Reading a reported game record: its players, result, start position and moves.

This module also makes fingerprints, which are the hashes by which repeated games are found.
"""

import hashlib
import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import IO

from registry.errors import InvalidError, TooLargeError
from registry.formats import pgn, pgn_records, scores, source
from registry.inputs.text import storable

STUB_PLIES = 10
"""An imported game with fewer plies than this is never counted as a repeat."""
_USUAL_TAGS = frozenset(("Event", "Site", "Date", "Round", "White", "Black", "Result", "FEN"))
_MOVE = re.compile(
    r"""[a-h][1-8]    # Nf3, (0T1)e3
      | ^[O0]-[O0]    # O-O
      | ^\W+$         # a sign such as +-""",
    re.VERBOSE,
)
"""Finds what makes a word of a PGN's move text look like a move or an annotation."""
_SPACING = re.compile(
    r"""
    (?! (?<=\d) [ ] \d | (?<=[^\W\d]) [ ] [^\W\d] ) [ ]   # in `Alder 1.0`, not `1 1` or `Li Na`
    | [\u00ad\u200b-\u200f\u2060\ufeff]                   # invisible marks
    """,
    re.VERBOSE,
)
"""Matches what `name_key` removes. A space stays only between two digits or two letters."""


@dataclass(frozen=True)
class Reading:
    """What `examine` found in a reported record. It is parsed before any lock is taken."""

    play: str = ""
    """The game's start position and moves. Empty if the record has no moves."""
    white: str = ""
    black: str = ""
    problem: str = ""
    """Why the record cannot be the PGN of one game with the reported result. Empty if it can."""


def read(file: IO[bytes]) -> str:
    """Return the text of the game record in `file`.

    Raise an ArenaError if the file is empty, too large or unreadable.
    """
    saved = source.Source(file, str(getattr(file, "name", "")), max_bytes=source.MAX_RECORD_BYTES)
    with source.blamed_on("The game record"):
        text = saved.whole_text()
        if not text.strip():
            raise InvalidError("the file is empty.")
    return text


def require_size(text: str) -> None:
    """Raise TooLargeError if the record `text` is larger than 16 MB."""
    if len(storable(text).encode()) > source.MAX_RECORD_BYTES:
        raise TooLargeError("The game record is larger than the limit of 16 MB.")


def examine(text: str, result: str) -> Reading:
    """Parse the record `text` as the PGN of one game, and compare it with the reported `result`.

    Only a record that is too large raises an error. Any other fault is returned in
    `Reading.problem`, because some pools accept any text as a record.
    """
    require_size(text)
    if not text.strip():
        return Reading()
    try:
        game = _the_game(text)
    except InvalidError as error:
        return Reading(problem=f"The record is not the PGN of one game: {error}")
    problem = ""
    for score in (game.tags.get("Result", ""), game.ending or ""):
        if scores.read(score) not in (None, result):
            problem = (
                f"The record's result is {score}, which contradicts the reported result, "
                f"{result}. Check the match number, the result and the file."
            )
    if unreadable := game.unreadable_result:
        line, score = unreadable
        problem = f'The record\'s result "{score[:40]}", on line {line}, cannot be read.'
    return Reading(
        pgn_records.play_of(game), game.tags.get("White", ""), game.tags.get("Black", ""), problem
    )


def _the_game(text: str) -> pgn.Game:
    """Return the only game in `text`. Raise InvalidError unless it has exactly one whole game."""
    games = list(islice(filter(_is_a_game, pgn.split([text])), 2))
    if not games:
        raise InvalidError("it has neither tags nor moves. Only a custom pool takes other text.")
    if len(games) > 1:
        raise source.LineError(games[1].line, "a second game begins. Send only this match's.")
    [game] = games
    if game.torn:
        raise InvalidError("it is cut off inside a tag or a comment.")
    if game.variant != pgn.FIVE_D:
        game.require_one_game()
    return game


def _is_a_game(record: pgn.Game) -> bool:
    """Return whether `record` is a game, and not surrounding text such as a program's banner."""
    if record.is_5d or _USUAL_TAGS & record.tags.keys():
        return True
    moves = record.main_line
    return any(map(str.isalnum, "".join(moves))) and all(map(_MOVE.search, moves))


def is_reversed(reading: Reading, white: Collection[str], black: Collection[str]) -> bool:
    """Return whether the record names a player on the wrong side, and none on the right side.

    `white` and `black` hold every name that each engine may have. Other names are ignored.
    """
    whites, blacks = ({name_key(name) for name in names if name} for names in (white, black))
    only_white, only_black = whites - blacks, blacks - whites
    as_white, as_black = name_key(reading.white), name_key(reading.black)
    if as_white in only_white or as_black in only_black:
        return False
    return as_white in only_black or as_black in only_white


def is_of_other_engines(reading: Reading, own: Iterable[str], others: Iterable[str]) -> bool:
    """Return whether the record names two known engines, and at least one is not in the match.

    `own` holds the names of the match's two engines, and `others` those of the pool's engines. One
    known name proves nothing, because a clone announces its parent's name.
    """
    named = {name_key(reading.white), name_key(reading.black)}
    strangers = named - {name_key(name) for name in own}
    if len(named) < 2 or "" in named or not strangers:
        return False
    return strangers <= {name_key(name) for name in others}


def name_key(name: str) -> str:
    """Return a key that is equal for names that differ only in case, spacing or Unicode form."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())
    return _SPACING.sub("", " ".join(folded.split()))


def is_stub(game: pgn.Game) -> bool:
    """Return whether an imported game is too short for equal moves to prove it a repeat."""
    return len(game.main_line) < STUB_PLIES


def digest(*parts: str) -> int:
    """Return a hash of `parts` that fits a signed 64-bit database column."""
    hashed = hashlib.blake2b("\0".join(parts).encode(), digest_size=8).digest()
    return int.from_bytes(hashed, signed=True)


def fingerprint(white: str, black: str, play: str) -> int | None:
    """Return the hash of a game's players and `play`, which is its start position and moves.

    Return None if `play` is empty.
    """
    return digest(white, black, play) if play else None
