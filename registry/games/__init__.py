"""The games there are. Whatever differs between them is named here, and nothing has a default."""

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
OPEN_SPIEL = "openspiel"
MAX_NAME = 200
# A game with code of its own is named with that file's SHA-256: openspiel:nim(piles=3)@9f86d0...
# So other code is another game to every pool, book, job and record.
_CODE = re.compile(r"@([0-9a-f]{64})\Z")


class Examined(NamedTuple):
    name: str
    """As it is stored."""
    longest: int = 0
    """The most turns that its rules allow, if they set a limit."""


@dataclass(frozen=True, kw_only=True)
class GameSpec:
    """What is slow to import, or belongs to the workers, is named by its dotted path."""

    name: str
    label: str
    rules: str
    """Its `Rules` class; empty where a controller plays the games."""
    protocols: tuple[str, ...]
    """What its engines may speak, the usual one first."""
    conditions: tuple[str, ...]
    """Those of `OPTIONAL_CONDITIONS` that it honours."""
    variants: tuple[str, ...]
    """As its PGN names them, the usual one first. With none, a record may be any text."""
    variant_in: Callable[[str], str]
    """The variant that an opening sets up; empty for the usual one."""
    book_reader: str
    """A function from a file's `Part` and a number of plies to `Opening`s."""
    built_in_book: str
    """A function from `Conditions` to a book's name and content; empty for none."""
    takes_seed: Callable[[Mapping[str, Any]], bool]
    """Whether a game under these conditions draws its opening or its dice from a seed."""
    play_in: Callable[[str], str]
    """For fingerprints: what is equal for two records of one game."""
    export: Callable[[str, Mapping[str, str]], str]
    """From a record and its tags to PGN."""
    board: str
    """How the site draws a position: `chess`, `multiverse`, `text`, or empty for not at all."""
    examine: str
    """A function from its name as it is typed, and the path of any code, to an `Examined`. Empty
    if there is one spelling."""

    @property
    def has_controller(self) -> bool:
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


def code_of(name: str) -> str:
    """Return the SHA-256 of the game's own code, or nothing if it has none."""
    found = _CODE.search(name)
    return found[1] if found else ""


def without_code(name: str) -> str:
    return _CODE.sub("", name)


def with_code(name: str, sha256: str) -> str:
    return without_code(name) + (f"@{sha256}" if sha256 else "")


def shown(name: str) -> str:
    """Return the name with its code's hash cut short, for a list or a message."""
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
"""Of games that are named FAMILY:GAME(PARAMETERS)."""
_ALL = (*GAMES.values(), _open_spiel(f"{OPEN_SPIEL}:go"))
PROTOCOLS = tuple(sorted({name for game in _ALL for name in game.protocols} - {agents.PROTOCOL}))
"""Those that a command may speak."""
NAMES = f"{', '.join(GAMES)} or {' or '.join(f'{name}:GAME(PARAMETERS)' for name in FAMILIES)}"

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
"""Of a pool whose engines have not been asked yet. It takes reports and imports."""


def is_known(name: str) -> bool:
    family, _, game = name.partition(":")
    return name in GAMES or (family in FAMILIES and bool(game))


def spec(name: str) -> GameSpec:
    if not name:
        return UNDETECTED
    if not is_known(name):
        raise InvalidError(f"The game must be {NAMES}, not {name[:MAX_NAME]}.")
    return GAMES.get(name) or FAMILIES[name.partition(":")[0]](name)


def examined(name: str, code_path: str = "") -> Examined:
    """Refuse a game that cannot be played. It may start a process: call it outside transactions."""
    examine = spec(name).examine
    found: Examined = resolve_name(examine)(name, code_path) if examine else Examined(name)
    return found
