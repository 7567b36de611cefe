"""Split, join and fill in the commands of engines and controllers. No shell runs them."""

import os
import re
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from registry.errors import InvalidError
from registry.inputs.text import require_line

MAX_LENGTH = 10_000
MAX_WORDS_IN_A_PATH = 12
_PRIVATE = ("ARENA_", "DATABASE_URL", "DJANGO_", "PG", "SECRET_KEY")
"""The prefixes of the environment variables that are hidden from registered programs."""
# A git hook that calls the arena has these set for its own repository.
_OF_A_REPOSITORY = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
)
# This matches `{seed}` and `{artifact:net.bin}`.
_PLACEHOLDER = re.compile(r"\{(\w+(?::[^{}]+)?)\}")


def public_environment() -> dict[str, str]:
    """Return the environment for a registered program, without the arena's settings and secrets."""
    return {name: value for name, value in os.environ.items() if not name.startswith(_PRIVATE)}


def outside_repository(env: Mapping[str, str]) -> dict[str, str]:
    """Return the environment without the variables that tie git to one repository."""
    return {name: value for name, value in env.items() if name not in _OF_A_REPOSITORY}


def split(command: str) -> list[str]:
    """Split `command` into words as a shell would. Raise InvalidError if it is empty or invalid."""
    return list(_split(command))


@lru_cache(maxsize=1024)
def _split(command: str) -> list[str]:
    """Do the work of `split`, with a cache: `shlex` is slow, and each game asks several times."""
    require_line(command, "The command", MAX_LENGTH)
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InvalidError(f"The command cannot be split into words: {error}.") from None
    if not words or not words[0].strip():
        raise InvalidError("The command is empty. Give the program to start, with its arguments.")
    return words


def join(words: list[str]) -> str:
    """Join `words` like `shlex.join`, but do not quote a word just because it has a placeholder."""
    bare = (_PLACEHOLDER.sub(r"\1", word) for word in words)
    return " ".join(
        word if shlex.quote(plain) == plain else shlex.quote(word)
        for word, plain in zip(words, bare, strict=True)
    )


def with_quoted_names(command: str, workdir: str) -> str:
    """Return `command` with quotes around file names with spaces, as in `{artifact:my net.bin}`.

    Consecutive words that form the path of a file on this host are joined too. Relative paths start
    at `workdir`. A command that needs no change is returned as it was typed.
    """
    names = list(dict.fromkeys(artifact_names(command)))
    masks = {f"artifact:{name}": f"{{name:{number}}}" for number, name in enumerate(names)}
    unmasks = {mask[1:-1]: f"{{{name}}}" for name, mask in masks.items()}
    words = [fill(word, unmasks) for word in split(fill(command, masks))]
    words = _with_whole_paths(words, workdir)
    with suppress(InvalidError):
        if words == split(command):
            return command
    return join(words)


def _with_whole_paths(words: list[str], workdir: str) -> list[str]:
    def is_file(first: str, *rest: str) -> bool:
        """Return whether the words, joined by spaces, name a file. Only `first` is split at `=`."""
        paths = (" ".join([start, *rest]) for start in possible_paths(first))
        return any(os.path.isfile(Path(workdir, path)) for path in paths)  # noqa: PTH113

    for start, word in enumerate(words):
        if "/" not in word or is_file(word):
            continue
        for end in range(start + 2, min(start + MAX_WORDS_IN_A_PATH, len(words)) + 1):
            if is_file(*words[start:end]):
                whole = " ".join(words[start:end])
                return [*words[:start], whole, *_with_whole_paths(words[end:], workdir)]
    return words


def fill(word: str, values: Mapping[str, str]) -> str:
    """Return `word` with each `{name}` replaced by `values[name]`. Unknown placeholders stay.

    One pass is made, so a value is never read as a placeholder.
    """
    return _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), word)


def placeholders(text: str) -> list[str]:
    """Return the names of the placeholders in `text`, such as `seed` and `artifact:net.bin`."""
    return _PLACEHOLDER.findall(text)


def artifact_names(word: str) -> list[str]:
    """Return the NAME of each `{artifact:NAME}` in `word`."""
    names = placeholders(word)
    return [name.removeprefix("artifact:") for name in names if name.startswith("artifact:")]


def possible_paths(word: str) -> list[str]:
    """Return the parts of `word` that may be a path: all of it, and what follows its first `=`.

    The second covers an argument such as `--weights=net.bin`.
    """
    return [part for part in dict.fromkeys([word, word.partition("=")[2]]) if part]


def replace_path(word: str, workdir: str, replacement: Callable[[Path], str | None]) -> str:
    """Return `word` with the path in it replaced by what `replacement` returns for that path.

    `replacement` is called with each of the `possible_paths`, joined to `workdir`, until it returns
    a text. If it never does, `word` is unchanged.
    """
    for path in possible_paths(word):
        if new := replacement(Path(workdir, path)):
            return word.removesuffix(path) + new
    return word


def anchored(words: list[str], workdir: str) -> list[str]:
    """Return a command's `words` with full paths for the files that they name in `workdir`.

    The command can then run in another directory. A program without a `/` is left to the PATH.
    """
    program = anchored_word(words[0], workdir) if "/" in words[0] else words[0]
    return [program, *(anchored_word(word, workdir) for word in words[1:])]


def anchored_word(word: str, workdir: str) -> str:
    """Return `word` with a full path in place of any path to a file that exists in `workdir`."""

    def existing(path: Path) -> str | None:
        # Unlike Path.is_file, this does not raise for a word that is too long for a file name.
        return str(path) if os.path.isfile(path) else None  # noqa: PTH113

    return replace_path(word, workdir, existing) if workdir else word
