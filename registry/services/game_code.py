"""Store and check the Python file of a game that has code of its own."""

from pathlib import Path

from registry import games
from registry.errors import InvalidError, TooLargeError
from registry.games.game_code import FILE_NAME, MAX_BYTES
from registry.services import store


def put(path: Path) -> str:
    """Store a game's file, and return its SHA-256."""
    if not path.is_file():
        raise InvalidError(f"{path} is no file. A game's code is one Python file.")
    require_size(path.stat().st_size)
    return store.put_file(path).sha256


def require_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLargeError(f"A game's code is larger than the limit of {MAX_BYTES // 1024**2} MB.")


def named(game: str | None, sha256: str | None, present: str) -> str | None:
    """Return the full name of the game that a pool is asked to play, or None if none is asked for.

    `game` is the requested name, `sha256` the hash of requested code, and `present` the pool's
    current game. Code without a name applies to the current game. A name that changes only the
    current game's parameters keeps its code.
    """
    if sha256:
        if not games.is_open_spiel(name := game or present):
            raise InvalidError(
                f"--game-code needs --game {games.OPEN_SPIEL}:NAME, where it registers NAME.",
                fields=["game_code", "game"],
            )
        return games.with_code(name, sha256)
    if game and not games.code_of(game) and _stem(game) == _stem(present):
        return games.with_code(game, games.code_of(present))
    return game


def examined(name: str) -> games.Examined:
    """Check the game `name` as `games.examined` does, first fetching its code if it has any."""
    if not (sha256 := games.code_of(name)):
        return games.examined(name)
    path = store.local_copy(store.StoredFile(FILE_NAME, sha256))
    require_size(path.stat().st_size)
    return games.examined(name, str(path))


def _stem(name: str) -> str:
    return games.without_code(name).partition("(")[0].strip()
