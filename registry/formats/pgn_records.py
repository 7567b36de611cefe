"""Read a stored game's PGN or 5DPGN record, for detecting repeats and for exporting it."""

from collections.abc import Mapping
from itertools import islice

from registry.errors import InvalidError
from registry.formats import pgn, scores, scoresheet, text_records

_STANDARD_START = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq -"
STANDARD_BOARD = "Standard - Turn Zero"


def play_of(game: pgn.Game) -> str:
    """Return a game's start position and moves in a normal form, or "" if it has no moves.

    Records of the same game give the same text, whatever their comments and move numbers.
    """
    moves = " ".join(game.main_line).replace("0-0-0", "O-O-O").replace("0-0", "O-O")
    fen = scoresheet.without_counters(game.tags.get("FEN", _STANDARD_START))
    start = ("".join(game.boards) or game.tags.get("Board", "")) if game.is_5d else fen
    return moves and f"{start} {moves}"


def play_in(text: str) -> str:
    """Return `play_of` the game in `text`, or "" unless the text is exactly one PGN game."""
    game = only_game(text)
    return play_of(game) if game else ""


def is_5d(text: str) -> bool:
    game = only_game(text)
    return bool(game and game.is_5d)


def only_game(text: str) -> pgn.Game | None:
    """Return the game in `text`, or None unless the text is PGN or 5DPGN with exactly one game."""
    try:
        games = list(islice(pgn.split([text]), 2))
    except InvalidError:
        return None
    return games[0] if len(games) == 1 and not games[0].torn else None


def board_in(opening: str) -> str:
    """Return the name of the board that a 5D opening uses, or "" for the standard board.

    A custom position is named by its size, as in `Custom 5x5`.
    """
    board = stated_board(only_game(opening))
    return board if board and board != STANDARD_BOARD else ""


def stated_board(game: pgn.Game | None) -> str | None:
    """Return the name of a 5D game's board, even the standard one, or None if it is no 5D game."""
    if not (game and game.is_5d):
        return None
    tags = {name.lower(): value for name, value in game.tags.items()}
    name = tags.get("board", "Custom")
    if name.startswith("Custom") or name in ("Even", "Odd"):
        name = f"Custom {tags.get('size', '8x8')}"
    return name[:100] or STANDARD_BOARD


def export(record: str, tags: Mapping[str, str]) -> str:
    """Return `record` as a game for an exported PGN file, with `tags` filling in missing tags.

    The result is always that in `tags`. A 5D record that already has the players and that result is
    left unchanged. A record that is not one PGN game becomes the comment of a game without moves.
    """
    game, score = only_game(record), tags["Result"]
    if game is None:
        return text_records.export(record, tags)
    if game.is_5d and game.result == scores.read(score) and {"White", "Black"} <= game.tags.keys():
        return record + "\n\n"
    header = pgn.write_tags({**tags, **game.tags, "Result": score})
    boards = "".join(f"{board}\n" for board in game.boards)
    return f"{header}{boards}\n{game.without_ending()}\n{score}\n\n"
