"""The games there are. Whatever differs between them is named here, and nothing has a default."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from .errors import InvalidError
from .formats import pgn, pgn_records, text_records

OPTIONAL_CONDITIONS = ("movetime", "tc", "nodes", "depth", "chess960", "draw_score", "resign_score")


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
    play_in: Callable[[str], str]
    """For fingerprints: what is equal for two records of one game."""
    export: Callable[[str, Mapping[str, str]], str]
    """From a record and its tags to PGN."""
    board: str
    """How the site draws a position: `chess`, `multiverse`, or empty for not at all."""

    @property
    def has_controller(self) -> bool:
        return not self.rules and bool(self.name)


def _one_variant(_opening: str) -> str:
    return ""


CHESS = GameSpec(
    name="chess",
    label="Chess",
    rules="runner.games.rules.chess.ChessRules",
    protocols=("uci",),
    conditions=OPTIONAL_CONDITIONS,
    variants=(pgn.CHESS, pgn.CHESS960),
    variant_in=_one_variant,
    book_reader="registry.formats.openings.read_chess",
    built_in_book="registry.book.for_chess",
    play_in=pgn_records.play_in,
    export=pgn_records.export,
    board="chess",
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
    play_in=pgn_records.play_in,
    export=pgn_records.export,
    board="multiverse",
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
    play_in=text_records.play_in,
    export=text_records.export,
    board="",
)
GAMES = {game.name: game for game in (CHESS, FIVE_D, CUSTOM)}

UNDETECTED = GameSpec(
    name="",
    label="",
    rules="",
    protocols=(),
    conditions=OPTIONAL_CONDITIONS,
    variants=(*CHESS.variants, *FIVE_D.variants),
    variant_in=pgn_records.board_in,
    book_reader="",
    built_in_book="",
    play_in=pgn_records.play_in,
    export=pgn_records.export,
    board="",
)
"""Of a pool whose engines have not been asked yet. It takes reports and imports."""


def spec(name: str) -> GameSpec:
    if not name:
        return UNDETECTED
    if name not in GAMES:
        raise InvalidError(f"The game must be one of {', '.join(GAMES)}, not {name}.")
    return GAMES[name]


def choices() -> list[tuple[str, str]]:
    """A function, so that a new game needs no migration."""
    return [(game.name, game.label) for game in GAMES.values()]
