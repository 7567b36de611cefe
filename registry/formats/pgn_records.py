"""One game's record in PGN or 5DPGN: what tells it from others, and its form in an export."""

from collections.abc import Mapping
from itertools import islice

from registry.errors import InvalidError
from registry.formats import pgn, scores, scoresheet, text_records

_STANDARD_START = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq -"
STANDARD_BOARD = "Standard - Turn Zero"


def play_of(game: pgn.Game) -> str:
    """A game's start and moves, however its file spells them; empty if it has no moves."""
    moves = " ".join(game.main_line).replace("0-0-0", "O-O-O").replace("0-0", "O-O")
    fen = scoresheet.without_counters(game.tags.get("FEN", _STANDARD_START))
    start = ("".join(game.boards) or game.tags.get("Board", "")) if game.is_5d else fen
    return moves and f"{start} {moves}"


def play_in(text: str) -> str:
    """`play_of` the one game in a text; empty for any other kind of record."""
    game = only_game(text)
    return play_of(game) if game else ""


def is_5d(text: str) -> bool:
    game = only_game(text)
    return bool(game and game.is_5d)


def only_game(text: str) -> pgn.Game | None:
    """None unless the text is PGN or 5DPGN with exactly one game."""
    try:
        games = list(islice(pgn.split([text]), 2))
    except InvalidError:
        return None
    return games[0] if len(games) == 1 and not games[0].torn else None


def board_in(opening: str) -> str:
    """A 5D opening's board, or empty for the standard one. Set-up positions go by their size."""
    board = stated_board(only_game(opening))
    return board if board and board != STANDARD_BOARD else ""


def stated_board(game: pgn.Game | None) -> str | None:
    """Return the name of a 5D game's board, also of the standard one, or None if it has none."""
    if not (game and game.is_5d):
        return None
    tags = {name.lower(): value for name, value in game.tags.items()}
    name = tags.get("board", "Custom")
    if name.startswith("Custom") or name in ("Even", "Odd"):
        name = f"Custom {tags.get('size', '8x8')}"
    return name[:100] or STANDARD_BOARD


def export(record: str, tags: Mapping[str, str]) -> str:
    """The record, completed with `tags` where a reader would not find the players or the result."""
    game, score = only_game(record), tags["Result"]
    if game is None:
        return text_records.export(record, tags)
    if game.is_5d and game.result == scores.read(score) and {"White", "Black"} <= game.tags.keys():
        return record + "\n\n"
    header = pgn.write_tags({**tags, **game.tags, "Result": score})
    boards = "".join(f"{board}\n" for board in game.boards)
    return f"{header}{boards}\n{game.without_ending()}\n{score}\n\n"
