"""Recognizes the games that a pool has imported before, so that no game is imported twice.

A game with a round or real moves has an origin, a hash of its tags and moves, by which it is
recognized in any file. A bare result has neither and looks like any other, so it is recognized by
its position in the file: every write records a running hash of the file's games so far.

A stub is a game so short that different games may have the same moves. Equal stubs are therefore
counted, and only the copies beyond those that the pool holds are new.

Pools may also hold hashes that release 1 made, which are called former hashes here. That release
read some files differently, so each game is also hashed in the ways that it may have been stored.
"""

import hashlib
import re
from collections import Counter
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from matches.models import GameRecord, Import, Match, bulk
from matches.services.ledger import records
from registry.formats import pgn, pgn_records, scores
from registry.models import Pool

_RELEASE_1_RESULTS = ("1-0", "0-1", "1/2-1/2", "½-½")
_RELEASE_1_ENDING = re.compile(
    r"""(?: ^ | [\s})] )                        # `Qh5# 1-0`, or `{mate}1-0`
        (?: 1-0 | 0-1 | 1/2-1/2 | ½-½ | \* )
        (?! [^\s{;] )                           # but not `1-0x`""",
    re.VERBOSE,
)


class Identity(NamedTuple):
    """The hashes by which one game of a file is recognized."""

    origin: int | None
    """The hash of the game's tags and moves, or None for a bare result."""
    former_origins: frozenset[int]
    """Other origins under which the game may be stored: from release 1, or from an import of the
    file while the game was still being written."""
    copy: int
    """For a stub, its number among the file's stubs with this origin, from 1. It is 0 for a longer
    game and for a bare result."""
    so_far: str
    """The running hash of the file's games, up to and including this one."""
    former_so_far: tuple[str, ...]
    """The running hashes as release 1 may have made them. It is empty if that release skipped the
    game, or if the pool has no imports."""


class History:
    """A snapshot of a pool's earlier imports, taken when a new import begins."""

    def __init__(self, pool: Pool) -> None:
        imports = Import.objects.filter(pool=pool)
        self.digests = dict(imports.values_list("digest", "run"))
        """The ID of the run that stored each running hash."""
        self._open_ended: dict[tuple[str, str], list[pgn.Game]] = {}
        # A game that was imported while it was still being written is the last game of a write.
        last = GameRecord.objects.filter(match__in=imports.values("last_match"))
        for text in last.values_list("given_pgn", flat=True):
            game = pgn_records.only_game(text)
            if game and not game.ending:
                self._open_ended.setdefault(_names(game), []).append(game)

    def beginning_of(self, game: pgn.Game) -> pgn.Game:
        """Return the incomplete version of `game` that was imported earlier, or else `game`."""
        for stored in self._open_ended.get(_names(game), ()):
            if game.text.startswith(stored.text.rstrip()):
                return stored
        return game


class Hasher:
    """Computes the `Identity` of each finished game of one file."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._copies: Counter[int] = Counter()
        self._so_far = hashlib.blake2b(digest_size=16, person=b"all finished")
        self._former_so_far = [hashlib.blake2b(digest_size=16) for _ in range(3)]

    def identify(self, game: pgn.Game, play: str) -> Identity:
        """Return the identity of the file's next `game`. Call this for each game once, in order.

        `play` is the game's start and moves, from `pgn_records.play_of`.
        """
        tags = game.tags | {"Result": scores.STANDARD[game.result or ""]}
        content = _hash(tags, game.result, play)
        self._so_far.update(content.to_bytes(8, signed=True))

        formers, former_so_far = [], []
        if self._history.digests:
            formers = self._former_hashes(game, play)
            if _release_1_took(game):
                for chain, former in zip(self._former_so_far, formers, strict=True):
                    chain.update(former.to_bytes(8, signed=True))
                    former_so_far.append(chain.hexdigest())

        marks = (self._so_far.hexdigest(), tuple(former_so_far))
        if not game.tags.get("Round", "").strip("?- ") and len(game.main_line) <= pgn.DUMMY_PLIES:
            return Identity(None, frozenset(), 0, *marks)
        copy = 0
        if records.is_stub(game):
            self._copies[content] += 1
            copy = self._copies[content]
        if not play:
            numbered = frozenset(records.digest(str(former), str(copy)) for former in formers)
            return Identity(records.digest(str(content), str(copy)), numbered, 1, *marks)
        beginning = self._history.beginning_of(game)
        if beginning is not game:
            # If the game was stored before it had any move, it got the origin of a first copy.
            formers.append(records.digest(str(formers[-1]), "1"))
        return Identity(content, frozenset(formers), copy, *marks)

    def _former_hashes(self, game: pgn.Game, play: str) -> list[int]:
        """Return three hashes under which `game` may have been stored.

        They are release 1's hashes for a file in UTF-8, for one in Windows-1252, and for a file in
        which the game was still being written.
        """
        text = game.text
        if text.isascii() and text.endswith((" 1-0\n", " 0-1\n", " 1/2-1/2\n")):
            as_utf8 = as_1252 = _hash(_plain_tags(game), game.result, play)
        else:
            as_utf8, as_1252 = _release_1_hash(game, "utf-8"), _release_1_hash(game, "cp1252")
        beginning = self._history.beginning_of(game)
        as_begun = as_utf8 if beginning is game else _release_1_hash(beginning, "utf-8")
        return [as_utf8, as_1252, as_begun]


def known(pool: Pool, identities: list[Identity], own_run: int, own_after: int) -> list[bool]:
    """Return, for each of the `identities`, whether `pool` already holds a game with its origin.

    Equal games within one file are all imported. A longer game is therefore not compared with the
    matches that came from the current file: those of the run `own_run` with IDs above `own_after`.
    The third copy of a stub is known only if the pool holds three. A bare result is never known.
    """
    sought = [origins_of(identity) for identity in identities]
    held: Counter[int | None] = Counter()
    from_others = set()
    for some in bulk.parts(set().union(*sought)):
        twins = Match.objects.filter(origin__in=some)
        for origin, pool_id, run_id, pk in twins.values_list("origin", "pool", "run", "pk"):
            if pool_id == pool.pk:
                held[origin] += 1
                if run_id != own_run or pk <= own_after:
                    from_others.add(origin)
    return [
        sum(held[origin] for origin in origins) >= identity.copy
        if identity.copy
        else not origins.isdisjoint(from_others)
        for identity, origins in zip(identities, sought, strict=True)
    ]


def origins_of(identity: Identity) -> frozenset[int]:
    """Return every origin under which the game may be stored. A bare result has none."""
    return frozenset() if identity.origin is None else identity.former_origins | {identity.origin}


def _hash(tags: dict[str, str], result: str | None, play: str) -> int:
    """Return the hash of a game's `tags`, its `result`, and its start and moves in `play`."""
    template, names = _tags_template(tuple(tags))
    return records.digest(template % tuple(map(tags.__getitem__, names)), result or "", play)


@lru_cache(maxsize=256)
def _tags_template(names: tuple[str, ...]) -> tuple[str, list[str]]:
    """Return a %-format that gives `repr(sorted(tags.items()))`, and the order of its values.

    `names` are the names of the tags. Stored origins are hashes of exactly that text. The format is
    cached because a file's games mostly have the same tag names.
    """
    ordered = sorted(names)
    pairs = (f"({repr(name).replace('%', '%%')}, %r)" for name in ordered)
    return f"[{', '.join(pairs)}]", ordered


def _names(game: pgn.Game) -> tuple[str, str]:
    return game.tags.get("White", ""), game.tags.get("Black", "")


def _plain_tags(game: pgn.Game) -> dict[str, str]:
    """Return the game's tags whose names have only letters, digits and underscores."""
    return {name: value for name, value in game.tags.items() if name.replace("_", "").isalnum()}


def _release_1_took(game: pgn.Game) -> bool:
    """Return whether release 1 would have imported `game` rather than skipped it."""
    white, black = ("-".join(name.split()) for name in _names(game))
    result = game.tags.get("Result", game.ending or "").strip()
    return result in _RELEASE_1_RESULTS and white != black


def _release_1_hash(game: pgn.Game, encoding: str) -> int:
    """Return the hash that release 1 gave `game` if its file was in `encoding`.

    That release decoded every file as UTF-8, and read an unusual spelling of the result as a move.
    """

    def misread(text: str) -> str:
        return text.encode(encoding, "replace").decode("utf-8", "replace")

    tags = {name: misread(value) for name, value in _plain_tags(game).items()}
    former = replace(game, tags=tags, body=[misread(line) for line in game.body])
    if former.ending not in (*_RELEASE_1_RESULTS, "*") or not _RELEASE_1_ENDING.search(
        "".join(former.body)
    ):
        former.ending = None
    return _hash(tags, game.result, pgn_records.play_of(former))
