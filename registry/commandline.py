"""Engine and controller commands: split into words, never given to a shell."""

import os
import re
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path

from .errors import InvalidError
from .text import require_line

MAX_LENGTH = 10_000
_PLACEHOLDER = re.compile(r"\{(\w+(?::[^{}]+)?)\}")


def split(command: str) -> list[str]:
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


def fill(word: str, values: Mapping[str, str]) -> str:
    """Replace the known placeholders in one pass, so that a value is never read as one."""
    return _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), word)


def artifact_names(word: str) -> list[str]:
    names = _PLACEHOLDER.findall(word)
    return [name.removeprefix("artifact:") for name in names if name.startswith("artifact:")]


def replace_path(word: str, workdir: str, replacement: Callable[[Path], str | None]) -> str:
    """Rewrite a word that is a path, or the path after its `=`, as in `--weights=net.bin`."""
    for start in (0, word.find("=") + 1):
        if word[start:] and (new := replacement(Path(workdir, word[start:]))):
            return word[:start] + new
    return word


def anchored(words: list[str], workdir: str) -> list[str]:
    """The same command for another directory: files in `workdir` get their full paths."""
    if not workdir:
        return words

    def existing(path: Path) -> str | None:
        # Unlike Path.is_file, this takes a word that is too long for a file name.
        return str(path) if os.path.isfile(path) else None  # noqa: PTH113

    program = words[0] if "/" not in words[0] else replace_path(words[0], workdir, existing)
    return [program, *(replace_path(word, workdir, existing) for word in words[1:])]
