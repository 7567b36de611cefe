"""Write a self-play run's shards, its compressed groups of games, as files under `--out`."""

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
    """Return the output folder and format that the flags name, or None without `--out`."""
    if options.out is None:
        if options.format or options.all_positions:
            raise InvalidError("A format is for the files of --out, so name a directory there.")
        return None
    path = str(Path(options.out).resolve())
    return Folder(path, options.format or FORMATS[0], options.all_positions)


class ShardWriter:
    """Writes each shard of a self-play run to a file in `folder`, and counts the games written.

    A file that already exists is kept. With `verify`, such a file is compared with its shard, and a
    difference raises `ConflictError`. `str()` gives a summary for the user.
    """

    def __init__(self, run: Run, folder: Folder, *, verify: bool = False) -> None:
        self.run, self.folder, self.verify = run, folder, verify
        self.last = self.files = self.games = self.lost_games = self.unscored_games = 0
        folder.create()

    def catch_up(self, stopping: Callable[[], bool], seconds: float = math.inf) -> bool:
        """Write the shards that are new since the last call, and return whether all were handled.

        A shard counts as handled without a file if it was deleted, or was skipped for lack of
        scores. Stop early, and return False, once `stopping()` is true or `seconds` have passed.
        """
        until = time.monotonic() + seconds
        while shards := list(self.run.shards.listed().filter(number__gt=self.last)[:100]):
            for shard in shards:
                file, content = self.folder.file_of(self.run.pk, shard.number, shard.sha256), b""
                if self.verify or not file.exists():
                    if stopping() or time.monotonic() > until:
                        return False
                    # The content is deferred, and loaded here. A deleted shard's is empty.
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
                # A run that follows the champion changes engines, and other shards may have scores.
                # So such a run skips this shard, unless the shards are to be deleted.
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
        message = f"{self.folder.path} has {count(self.games, 'game')} of run {self.run.pk}"
        message += f", in {count(self.files, 'file')}."
        if self.lost_games:
            message += f" It lacks {count(self.lost_games, 'game')} whose shards were deleted."
        if self.unscored_games:
            unscored = count(self.unscored_games, "game")
            message += f" It lacks {unscored} without scores, which only jsonl and pgn can hold."
        return message
