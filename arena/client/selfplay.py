"""The client's object for a self-play run, whose games can be read while it is still playing."""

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
    """Create the directory `out` for training data in `format`, and return it.

    Raise InvalidError if the format does not fit the `game`, or needs scores and the engine gives
    none (`has_scores` is False).
    """
    folder = training_data.Folder(str(out), format, all_positions)
    # A pool whose game is still unknown has only command engines, and its game may turn out to be
    # chess.
    folder.require_fitting(game or "chess", has_scores=has_scores)
    folder.create()
    return folder


class Bookmark:
    """A hidden file in the output folder that records which run serves a self-play request.

    It exists until the folder has all of that run's games. Workers may finish the run while its
    script is dead. Without the file, the site would start a second run for the restarted script,
    and the folder would get the games of both.
    """

    def __init__(self, folder: training_data.Folder, request: object) -> None:
        asked = json.dumps([request, folder.format, folder.all_positions], default=str)
        self._file = Path(folder.path, f".run-{training_data.digest(asked.encode())[:16]}")

    def run(self, connection: Connection) -> Json | None:
        """Return the JSON of the recorded run if it is active or finished, and otherwise None."""
        try:
            id, seed = map(int, self._file.read_text().split())
            found: Json = connection.get(f"selfplay-runs/{id}/")
        except (OSError, ValueError, NotFoundError):
            return None
        # Another site may have a run with the same ID, but not with the same seed.
        if found["seed"] != seed or found["status"] not in ("active", "finished"):
            return None
        return found | {"asked_before": True}

    def set(self, run: Json) -> None:
        """Record the ID and the seed of `run`."""
        self._file.write_text(f"{run['id']} {run['seed']}")

    def remove(self) -> None:
        self._file.unlink(missing_ok=True)


class SelfPlay(Run):
    """A run in which one engine plays itself for training data. See `Pool.selfplay`.

    Its games arrive in shards, which are numbered, compressed groups of games. `data` has the run's
    totals, such as `played` and `duplicate_share`.
    """

    def samples(self, *, after: int = 0) -> Iterator[Json]:
        """Yield each game as a dictionary as soon as its shard arrives, until the run is over.

        Only one shard is in memory at a time. `after` skips the shards up to that number. Deleted
        shards are skipped with a warning. If the run fails or is aborted, raise RunFailedError
        after the last game.
        """
        for shard in self.shards(after=after, follow=True):
            if content := self._content(shard):
                yield from training_data.games_in(content)

    def save(
        self, out: str | PathLike[str], *, format: str = "jsonl", all_positions: bool = False
    ) -> list[Path]:
        """Write a file for each shard into the directory `out`, waiting until the run is over.

        Return the paths of all the run's files. Files that exist already are not written again. A
        shard gets no file, only a warning, if it was deleted, or if the run follows the champion
        and the shard lacks the scores that `format` needs. `format` is `jsonl`, or for chess `pgn`
        or `text`. With `all_positions`, `text` also has the positions in check and those whose move
        is a capture. Raise RunFailedError at the end if the run fails or is aborted.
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
        """Yield the shards with a number above `after`, in the order of their arrival.

        With `follow`, wait for more until the run is over, and then raise RunFailedError if it
        failed or was aborted.
        """
        waited = time.monotonic()
        while True:
            # The run's state is read before its shards, so a shard that arrives between the two
            # requests is not missed.
            last = self.refresh().data["shards"]
            is_last_poll = not follow or self.data["complete"] or self.status == "failed"
            if last > after or is_last_poll:
                rows = self._connection.each(self._subroute("shards"), after=after)
                for shard in map(Shard.of, rows):
                    yield shard
                    after, waited = shard.number, time.monotonic()
            if is_last_poll:
                break
            time.sleep(min(SHORTEST_PAUSE + (time.monotonic() - waited) / 20, LONGEST_PAUSE))
        if follow:
            self._raise_if_failed()
            if warning := self._warning():
                warnings.warn(warning, stacklevel=3)

    def delete_shards(self, *, through: int | None = None) -> int:
        """Delete the run's games from the site, and return how many shards were deleted.

        With `through`, delete only the shards up to that number.
        """
        return int(
            self._connection.act(self._subroute("delete-shards"), through=through)["deleted"]
        )

    def games(self) -> Iterator[Game]:
        """Raise ConflictError, because self-play games are not matches. Use `samples`."""
        raise ConflictError("Self-play games are no matches. Read them with samples().")

    def _content(self, shard: Shard) -> bytes:
        """Return the compressed file of `shard`. Warn and return empty bytes if it is deleted."""
        try:
            return self._connection.content(self._subroute(f"shards/{shard.number}"))
        except NotFoundError:
            warnings.warn(f"Run {self.run_id} lacks the games of its deleted shards.", stacklevel=3)
            return b""

    def _subroute(self, route: str) -> str:
        return f"{self._route}{self.data['id']}/{route}/"

    def _warning(self) -> str:
        return "\n".join([*self.data["warnings"], *self.data["causes"][:1]])
