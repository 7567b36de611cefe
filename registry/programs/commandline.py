"""Engine and controller commands: split into words, never given to a shell."""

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
_PLACEHOLDER = re.compile(r"\{(\w+(?::[^{}]+)?)\}")


def public_environment() -> dict[str, str]:
    """What a registered program inherits: all but the arena's own settings and credentials."""
    return {name: value for name, value in os.environ.items() if not name.startswith(_PRIVATE)}


def outside_repository(env: Mapping[str, str]) -> dict[str, str]:
    """Return the environment without the variables that tie git to one repository."""
    return {name: value for name, value in env.items() if name not in _OF_A_REPOSITORY}


def split(command: str) -> list[str]:
    return list(_split(command))


@lru_cache(maxsize=1024)
def _split(command: str) -> list[str]:
    """`shlex` is slow, and each game asks several times."""
    require_line(command, "The command", MAX_LENGTH)
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InvalidError(f"The command cannot be split into words: {error}.") from None
    if not words or not words[0].strip():
        raise InvalidError("The command is empty. Give the program to start, with its arguments.")
    return words


def join(words: list[str]) -> str:
    """Like `shlex.join`, but a placeholder alone is no reason for quotes."""
    bare = (_PLACEHOLDER.sub(r"\1", word) for word in words)
    return " ".join(
        word if shlex.quote(plain) == plain else shlex.quote(word)
        for word, plain in zip(words, bare, strict=True)
    )


def with_whole_names(command: str, workdir: str) -> str:
    """Quote the names of files that have spaces, as in `./run {artifact:my net.bin}`.

    Words that together are the path of a file on this host become one. Any other command stays
    as it was typed.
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
        """A path begins in the first word, whatever `=` the others have."""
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
    """Replace the known placeholders in one pass, so that a value is never read as one."""
    return _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), word)


def placeholders(text: str) -> list[str]:
    """What stands between braces, as `seed` and `artifact:net.bin` do."""
    return _PLACEHOLDER.findall(text)


def artifact_names(word: str) -> list[str]:
    names = placeholders(word)
    return [name.removeprefix("artifact:") for name in names if name.startswith("artifact:")]


def possible_paths(word: str) -> list[str]:
    """A path may be a whole word, or follow its `=`, as in `--weights=net.bin`."""
    return [part for part in dict.fromkeys([word, word.partition("=")[2]]) if part]


def replace_path(word: str, workdir: str, replacement: Callable[[Path], str | None]) -> str:
    for path in possible_paths(word):
        if new := replacement(Path(workdir, path)):
            return word.removesuffix(path) + new
    return word


def anchored(words: list[str], workdir: str) -> list[str]:
    """The same command for another directory: files in `workdir` get their full paths."""
    program = anchored_word(words[0], workdir) if "/" in words[0] else words[0]
    return [program, *(anchored_word(word, workdir) for word in words[1:])]


def anchored_word(word: str, workdir: str) -> str:
    def existing(path: Path) -> str | None:
        # Unlike Path.is_file, this takes a word that is too long for a file name.
        return str(path) if os.path.isfile(path) else None  # noqa: PTH113

    return replace_path(word, workdir, existing) if workdir else word
