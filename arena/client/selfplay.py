"""A self-play run, whose games can be read while it goes on."""

import json
import time
import warnings
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

from registry.errors import ConflictError, NotFoundError
from registry.formats import training_data

from .connection import Connection, Json
from .runs import LONGEST_PAUSE, Run
from .values import Game, Shard

SHORTEST_PAUSE = 0.2


def prepare_folder(
    out: str | PathLike[str],
    format: str,
    all_positions: bool,
    game: str | None,
    *,
    has_scores: bool = True,
) -> training_data.Folder:
    """Make the directory, unless its format does not fit the game or the engine."""
    folder = training_data.Folder(str(out), format, all_positions)
    # Only a program can play in a pool whose game is not known yet, and it may turn out as chess.
    folder.require_fitting(game or "chess", has_scores=has_scores)
    folder.create()
    return folder


class Bookmark:
    """A hidden file that names the run of a request, until the folder has all of that run's games.

    Workers may finish the run while its script is dead. The site would then start a second run
    for the restarted script, and the folder would get the games of both.
    """

    def __init__(self, folder: training_data.Folder, request: object) -> None:
        asked = json.dumps([request, folder.format, folder.all_positions], default=str)
        self._file = Path(folder.path, f".run-{training_data.digest(asked.encode())[:16]}")

    def run(self, connection: Connection) -> Json | None:
        """Return the run that the file names, if it is active or finished."""
        try:
            id, seed = map(int, self._file.read_text().split())
            found: Json = connection.get(f"selfplay-runs/{id}/")
        except (OSError, ValueError, NotFoundError):
            return None
        # Another arena may have a run of that number, but not with that seed.
        if found["seed"] != seed or found["status"] not in ("active", "finished"):
            return None
        return found | {"asked_before": True}

    def set(self, run: Json) -> None:
        self._file.write_text(f"{run['id']} {run['seed']}")

    def remove(self) -> None:
        self._file.unlink(missing_ok=True)


class SelfPlay(Run):
    """A self-play run. `data` has its totals, such as `played` and `duplicate_share`."""

    def samples(self, *, after: int = 0) -> Iterator[Json]:
        """Yield each game as a dictionary, as soon as its shard has come, until the run is over.

        Only one shard is in memory at a time. `after` skips the shards up to that number. Raises
        RunFailedError after the last game if the run breaks off or is aborted.
        """
        for shard in self.shards(after=after, follow=True):
            if content := self._content(shard):
                yield from training_data.games_in(content)

    def save(
        self, out: str | PathLike[str], *, format: str = "jsonl", all_positions: bool = False
    ) -> list[Path]:
        """Write a file for each shard into a directory until the run is over, and return them all.

        The files that are there already are left as they are.
        """
        folder, files = prepare_folder(out, format, all_positions, self.refresh().data["game"]), []
        for shard in self.shards(follow=True):
            file = folder.file_of(self.data["id"], shard.number, shard.sha256)
            if not file.exists() and (content := self._content(shard)):
                try:
                    folder.write(file, content)
                except training_data.NoScoresError as error:
                    if not self.data["follow_champion"]:
                        raise
                    warnings.warn(str(error), stacklevel=2)
            if file.exists():
                files.append(file)
        return files

    def shards(self, *, after: int = 0, follow: bool = False) -> Iterator[Shard]:
        """Yield the shards in the order in which they came. With `follow`, wait for the rest."""
        waited = time.monotonic()
        while True:
            # The run is read first, so that no shard can come between the two looks unseen.
            last = self.refresh().data["shards"]
            is_last_look = not follow or self.data["complete"] or self.status == "failed"
            if last > after or is_last_look:
                rows = self._connection.each(self._below("shards"), after=after)
                for shard in map(Shard.of, rows):
                    yield shard
                    after, waited = shard.number, time.monotonic()
            if is_last_look:
                break
            time.sleep(min(SHORTEST_PAUSE + (time.monotonic() - waited) / 20, LONGEST_PAUSE))
        if follow:
            self._require_going()
            if warning := self._warning():
                warnings.warn(warning, stacklevel=3)

    def delete_shards(self, *, through: int | None = None) -> int:
        """Delete the games from the arena, or those of the shards up to a number.

        Return how many shards were deleted.
        """
        return int(self._connection.act(self._below("delete-shards"), through=through)["deleted"])

    def games(self) -> Iterator[Game]:
        raise ConflictError("Self-play games are no matches. Read them with samples().")

    def _content(self, shard: Shard) -> bytes:
        """Return a shard's file, or warn and return nothing if it has been deleted."""
        try:
            return self._connection.content(self._below(f"shards/{shard.number}"))
        except NotFoundError:
            warnings.warn(f"Run {self.run_id} lacks the games of its deleted shards.", stacklevel=3)
            return b""

    def _below(self, route: str) -> str:
        return f"{self._route}{self.data['id']}/{route}/"

    def _warning(self) -> str:
        return "\n".join([*self.data["warnings"], *self.data["causes"][:1]])
