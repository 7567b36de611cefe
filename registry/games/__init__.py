"""The games that the arena supports.

Whatever differs between games is a field of `GameSpec`. No field has a default, so each game has to
state all of them.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pkgutil import resolve_name
from typing import Any, NamedTuple

from registry.errors import InvalidError
from registry.formats import pgn, pgn_records, text_records
from registry.games.variants import BY_PGN
from registry.programs import agents

_LIMITS = ("movetime", "tc", "nodes", "depth")
OPTIONAL_CONDITIONS = (
    *_LIMITS,
    "chess960",
    "variant",
    "draw_score",
    "resign_score",
    "syzygy_pieces",
)
"""The conditions that only some games support."""
OPEN_SPIEL = "openspiel"
MAX_NAME = 200
# The name of a game with its own Python code ends with that file's SHA-256, as in
# openspiel:nim(piles=3)@9f86d0... So every pool, book, job and record treats changed code as a
# different game.
_CODE = re.compile(r"@([0-9a-f]{64})\Z")


class Examined(NamedTuple):
    """The result of checking that a game can be played."""

    name: str
    """The game's canonical name, which is the one to store."""
    longest: int = 0
    """The most turns that the game's rules allow, or 0 if no limit is known."""


@dataclass(frozen=True, kw_only=True)
class GameSpec:
    """Everything that the arena needs to know about one game, such as chess.

    Code that is slow to import, or that belongs to the workers, is named by its dotted path.
    """

    name: str
    label: str
    rules: str
    """The dotted path of the game's `Rules` class. It is empty if a controller plays the games."""
    protocols: tuple[str, ...]
    """The protocols that the game's engines may speak, with the usual one first."""
    conditions: tuple[str, ...]
    """The names in `OPTIONAL_CONDITIONS` that the game supports."""
    variants: tuple[str, ...]
    """The game's variants as PGN names them, with the usual one first. If there are none, a record
    may be any text."""
    variant_in: Callable[[str], str]
    """A function that returns the variant that an opening sets up, or "" for the usual one."""
    book_reader: str
    """The dotted path of a function that reads `Opening`s, given a file's `Part`, a number of plies
    and a variant."""
    built_in_book: str
    """The dotted path of a function from `Conditions` to the default book's name and content. It is
    empty if the game has no built-in book."""
    takes_seed: Callable[[Mapping[str, Any]], bool]
    """A function that returns whether a game under the given conditions draws its opening or its
    dice from a seed."""
    play_in: Callable[[str], str]
    """A function that reduces a record to its start and moves, for the fingerprints that detect
    repeated games."""
    export: Callable[[str, Mapping[str, str]], str]
    """A function that turns a record and its tags into PGN for an export."""
    board: str
    """How the site draws a position: `chess`, `multiverse`, `text`, or empty for not at all."""
    examine: str
    """The dotted path of a function that checks the game. It takes the name as typed and the path
    of any code, and returns an `Examined`. It is empty if the name has only one spelling."""

    @property
    def has_controller(self) -> bool:
        """Whether a controller program plays the games, in place of the arena's referee."""
        return not self.rules and bool(self.name)


def _one_variant(_opening: str) -> str:
    return ""


CHESS = GameSpec(
    name="chess",
    label="Chess",
    rules="runner.games.rules.chess.ChessRules",
    protocols=("uci", "xboard", agents.PROTOCOL),
    conditions=OPTIONAL_CONDITIONS,
    variants=(pgn.CHESS, pgn.CHESS960, *BY_PGN),
    variant_in=_one_variant,
    book_reader="registry.formats.openings.read_chess",
    built_in_book="registry.book.for_chess",
    takes_seed=lambda conditions: bool(conditions.get("variant")),
    play_in=pgn_records.play_in,
    export=pgn_records.export,
    board="chess",
    examine="",
)
FIVE_D = GameSpec(
    name="5dchess",
    label="5D chess",
    rules="runner.games.rules.five_d.FiveDRules",
    protocols=("5duci",),
    conditions=("movetime", "depth"),
    variants=(pgn.FIVE_D,),
    variant_in=pgn_records.board_in,
    book_reader="registry.formats.openings.read_five_d",
    built_in_book="",
    takes_seed=lambda _: True,
    play_in=pgn_records.play_in,
    export=pgn_records.export,
    board="multiverse",
    examine="",
)
CUSTOM = GameSpec(
    name="custom",
    label="Custom (a controller)",
    rules="",
    protocols=(),
    conditions=("movetime", "nodes", "depth"),
    variants=(),
    variant_in=_one_variant,
    book_reader="registry.formats.openings.read_lines",
    built_in_book="",
    takes_seed=lambda _: True,
    play_in=text_records.play_in,
    export=text_records.export,
    board="",
    examine="",
)


def is_open_spiel(name: str) -> bool:
    """Return whether `name` names a game of OpenSpiel, as `openspiel:go` does."""
    return name.startswith(f"{OPEN_SPIEL}:")


def code_of(name: str) -> str:
    """Return the SHA-256 at the end of a game's name, or "" if the game has no code of its own."""
    found = _CODE.search(name)
    return found[1] if found else ""


def without_code(name: str) -> str:
    """Return a game's name without the `@SHA256` of its code."""
    return _CODE.sub("", name)


def with_code(name: str, sha256: str) -> str:
    """Return a game's name with `@sha256` in place of any earlier hash. An empty one removes it."""
    return without_code(name) + (f"@{sha256}" if sha256 else "")


def shown(name: str) -> str:
    """Return a game's name for display, with its code's hash shortened to 8 digits."""
    return with_code(name, code_of(name)[:8])


@lru_cache
def _open_spiel(name: str) -> GameSpec:
    game, code = without_code(name).partition(":")[2], code_of(name)
    is_go = game.partition("(")[0] == "go" and not code
    rules = "go.GoRules" if is_go else "openspiel.OpenSpielRules"
    return replace(
        CUSTOM,
        name=name,
        label=f"{game} (OpenSpiel, code {code[:8]})" if code else f"{game} (OpenSpiel)",
        rules=f"runner.games.rules.{rules}",
        protocols=("gtp", agents.PROTOCOL) if is_go else (agents.PROTOCOL,),
        conditions=_LIMITS,
        book_reader="registry.formats.openings.read_actions",
        board="text",
        examine="registry.games.openspiel.examine",
    )


GAMES = {game.name: game for game in (CHESS, FIVE_D, CUSTOM)}
FAMILIES = {OPEN_SPIEL: _open_spiel}
"""For games named FAMILY:GAME(PARAMETERS), the function that makes a `GameSpec`, by family."""
_ALL = (*GAMES.values(), _open_spiel(f"{OPEN_SPIEL}:go"))
PROTOCOLS = tuple(sorted({name for game in _ALL for name in game.protocols} - {agents.PROTOCOL}))
"""The protocols that an engine with a command may speak, which are all but that of Python
agents."""
NAMES = f"{', '.join(GAMES)} or {' or '.join(f'{name}:GAME(PARAMETERS)' for name in FAMILIES)}"
"""The valid game names as a phrase, for messages."""

UNDETECTED = replace(
    FIVE_D,
    name="",
    label="",
    rules="",
    protocols=(),
    conditions=OPTIONAL_CONDITIONS,
    variants=(*CHESS.variants, *FIVE_D.variants),
    book_reader="",
    board="",
)
"""The spec of a pool whose engines have not been probed for their game yet. Such a pool still
accepts reported results and imports."""


def is_known(name: str) -> bool:
    """Return whether `name` is a built-in game, or has the form FAMILY:GAME with a known family."""
    family, _, game = name.partition(":")
    return name in GAMES or (family in FAMILIES and bool(game))


def spec(name: str) -> GameSpec:
    """Return the spec of the game `name`, or `UNDETECTED` if the name is empty.

    Raise InvalidError for an unknown game.
    """
    if not name:
        return UNDETECTED
    if not is_known(name):
        raise InvalidError(f"The game must be {NAMES}, not {name[:MAX_NAME]}.")
    return GAMES.get(name) or FAMILIES[name.partition(":")[0]](name)


def examined(name: str, code_path: str = "") -> Examined:
    """Check that the game `name` can be played, and return its canonical name and most turns.

    `code_path` is the game's own Python file, if it has one. Raise InvalidError if the game cannot
    be played. This may start a process, so call it outside transactions.
    """
    examine = spec(name).examine
    found: Examined = resolve_name(examine)(name, code_path) if examine else Examined(name)
    return found
