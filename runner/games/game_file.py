"""Finds this host's copy of the Python file that defines a user's own game."""

from registry import games
from registry.errors import ArenaError
from registry.games.game_code import FILE_NAME
from runner.job import File

from .errors import MissingError
from .process.poller import ProcessPoller


def path_of(game: str, poller: ProcessPoller) -> str:
    """Return the path of a verified copy of the code of `game`, or "" if the game has no code.

    Raise MissingError if the file cannot be fetched.
    """
    if not (sha256 := games.code_of(game)):
        return ""
    assert poller.fetch
    try:
        return str(poller.fetch(File(FILE_NAME, sha256)))
    except ArenaError as error:
        cause = f"the game's code cannot be had. {str(error).rstrip('.')}"
        raise MissingError(cause, *error.remedies) from None
