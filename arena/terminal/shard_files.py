"""Writing a self-play run's shards into the folder that a command names."""

import argparse
import math
import time
from collections.abc import Callable
from pathlib import Path

from arena.terminal.command import warn
from matches.models import Run
from registry.errors import ConflictError, InvalidError
from registry.formats.training_data import FORMATS, Folder, NoScoresError
from registry.inputs.text import count


def add_flags(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--out", metavar="DIR", help="write a file for each shard there")
    parser.add_argument("--format", choices=FORMATS, help="of those files (jsonl)")
    parser.add_argument(
        "--all-positions",
        action="store_true",
        help="with --format text, keep the positions in check and those with a capture",
    )


def folder(options: argparse.Namespace) -> Folder | None:
    if options.out is None:
        if options.format or options.all_positions:
            raise InvalidError("A format is for the files of --out, so name a directory there.")
        return None
    path = str(Path(options.out).resolve())
    return Folder(path, options.format or FORMATS[0], options.all_positions)


class ShardWriter:
    """Writes each shard once. A file that an earlier command has written is left as it is.

    With `verify`, such a file is refused unless it still holds its shard.
    """

    def __init__(self, run: Run, folder: Folder, *, verify: bool = False) -> None:
        self.run, self.folder, self.verify = run, folder, verify
        self.last = self.files = self.games = self.lost_games = self.unscored_games = 0
        folder.create()

    def catch_up(self, stopping: Callable[[], bool], seconds: float = math.inf) -> bool:
        """Write the new shards, for `seconds` at most. Return whether all of them are written."""
        until = time.monotonic() + seconds
        while some := list(self.run.shards.listed().filter(number__gt=self.last)[:100]):
            for shard in some:
                file, content = self.folder.file_of(self.run.pk, shard.number, shard.sha256), b""
                if self.verify or not file.exists():
                    if stopping() or time.monotonic() > until:
                        return False
                    # The content is read only now, and is empty if the shard has been deleted.
                    if content := bytes(shard.content):
                        self._write_or_verify(file, content)
                if file.exists():
                    self.files, self.games = self.files + 1, self.games + shard.games
                elif content:
                    self.unscored_games += shard.games
                else:
                    self.lost_games += shard.games
                self.last = shard.number
        return True

    def _write_or_verify(self, file: Path, shard: bytes) -> None:
        if not file.exists():
            try:
                self.folder.write(file, shard)
            except NoScoresError as error:
                # A run that follows the champion may also have shards of engines that give scores.
                if self.verify or self.run.focus_id:
                    raise
                if not self.unscored_games:
                    warn(str(error))
        elif file.read_bytes() != self.folder.content_of(shard):
            raise ConflictError(
                f"{file} has changed since it was written, so no shard was deleted. Move it away, "
                "and it is written again."
            )

    def __str__(self) -> str:
        told = f"{self.folder.path} has {count(self.games, 'game')} of run {self.run.pk}"
        told += f", in {count(self.files, 'file')}."
        if self.lost_games:
            told += f" It lacks {count(self.lost_games, 'game')} whose shards were deleted."
        if self.unscored_games:
            unscored = count(self.unscored_games, "game")
            told += f" It lacks {unscored} without scores, which only jsonl and pgn can hold."
        return told
