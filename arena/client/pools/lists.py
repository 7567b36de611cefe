"""The methods of `Pool` that read, import, export and correct its games and rating lists."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from itertools import islice
from pathlib import Path
from typing import Unpack
from urllib.parse import quote

from arena.client import archives
from arena.client.connection import Json
from arena.client.values import AnyPath, Conditions, Game, Imported, Leaderboard, Standing
from registry.formats import folders
from registry.inputs.text import some

from .settings import Named, PoolSettings, id_of


class PoolLists(PoolSettings):
    """The part of `Pool` that deals with games and rating lists."""

    def leaderboard(
        self,
        *,
        best_version: bool = False,
        min_games: int | None = None,
        family: str | None = None,
        since: date | str | None = None,
        include_training: bool = False,
        sort: str | None = None,
        board: str | None = None,
        **conditions: Unpack[Conditions],
    ) -> Leaderboard:
        """Return the pool's rating list, with a `Standing` for each engine.

        Give `conditions`, such as `nodes=1000`, for the list of the games under those conditions.
        `board` picks the list in a game that has several boards.

        `best_version` shows only the best engine of each family. `min_games` and `family` also hide
        rows. The games of hidden engines still count toward the ratings. `include_training` adds
        the engines that were registered with `training`, which play only unrated games. `since` is
        the day from which `Standing.change` is measured. `sort` is `fitted` or `elo`.
        """
        query: Json = {"best_version": best_version, "min_games": min_games, "family": family}
        query |= {"since": since and str(since), "include_training": include_training}
        query |= {"sort": sort, "board": board, **conditions}
        rows = self._connection.get("leaderboard/", pool=self.name, wait=True, **query)
        return Leaderboard(map(Standing.of, rows))

    def games(
        self,
        engine: Named | None = None,
        *,
        against: Named | None = None,
        result: str | None = None,
        termination: str | None = None,
        batch: int | None = None,
        run: int | None = None,
        limit: int | None = None,
        **filters: object,
    ) -> Iterator[Game]:
        """Return an iterator over the pool's games, newest first, and at most `limit` of them.

        The other arguments filter the games. `result` is `white`, `black`, `draw` or `void`, or
        else `win` or `loss` for `engine`. `batch` and `run` are IDs. `filters` are any other
        filters of the API's `matches/`, such as `status` or `worker`.
        """
        filters |= {"engine": id_of(engine), "against": id_of(against), "result": result}
        filters |= {"termination": termination, "batch": batch, "run": run}
        rows = self._connection.each("matches/", pool=self.name, **filters)
        return map(Game.of, islice(rows, limit))

    def export(
        self,
        path: AnyPath,
        *,
        format: str = "pgn",
        include_excluded: bool = False,
        fitted: bool = False,
        comments: str | None = None,
        engine: Named | None = None,
        against: Named | None = None,
        result: str | None = None,
        termination: str | None = None,
        batch: int | None = None,
        run: int | None = None,
        board: str | None = None,
        **conditions: Unpack[Conditions],
    ) -> None:
        """Write the pool's games to the file `path`, in the `format` `pgn` or `csv`.

        With `fitted` or any `conditions`, write only the games that the ratings of that leaderboard
        are fitted to. `include_excluded` adds the games that were excluded from the ratings.
        `comments` adds any of `nodes,timeleft,pv`, or `all`, to each move in PGN. `engine`,
        `against`, `result`, `termination`, `batch` and `run` filter the games.
        """
        query = {
            "include_excluded": include_excluded,
            "fitted": fitted,
            "board": board,
            **conditions,
        }
        query |= {"comments": comments, "engine": id_of(engine), "against": id_of(against)}
        query |= {"result": result, "termination": termination, "batch": batch, "run": run}
        self._connection.download("export/", Path(path), pool=self.name, format=format, **query)

    def import_games(self, *paths: AnyPath, one_list: bool = False) -> Imported:
        """Import the PGN files and folders in `paths` as one run, and return a summary.

        If a file cannot be read, nothing is imported. A warning names the files in a folder that
        were skipped. With `one_list`, all games count in the pool's own rating list, whatever their
        time control.
        """
        named = [Path(path) for path in paths]
        files, skipped = folders.game_files(named)
        if skipped:
            warnings.warn(
                f"Not read from the folders: {some(list(map(str, skipped)))}.", stacklevel=2
            )
        query = {"pool": self.name, "name": some([given.name for given in named], 3)[:200]}
        with archives.single_file(files) as path:
            return Imported.of(
                self._connection.upload("imports/", path, **query, one_list=one_list)
            )

    def aliases(self) -> dict[str, str]:
        """Return the pool's aliases, which map a player's name in PGN to the name it counts as."""
        return dict(self._connection.get(f"{self._route}aliases/")["aliases"])

    def update_aliases(
        self, aliases: Mapping[str, str] | None = None, *, forget: Sequence[str] = ()
    ) -> None:
        """Add `aliases` and remove the names in `forget`, for later imports.

        Each alias maps a player's name in PGN to the name it counts as. Games that are already
        imported keep their players.
        """
        self._connection.change(f"{self._route}aliases/", aliases=aliases, forget=forget)

    def merge(self, old: Named, new: Named, *, reason: str = "") -> None:
        """Count the games of engine `old` for engine `new`, until `unmerge` undoes that.

        `old` leaves the rating lists and plays no more. If it is the champion or an anchor, `new`
        takes its place. `reason` goes into the audit log.
        """
        route = f"engines/{quote(str(old), safe='')}/merge/"
        self._connection.act(route, into=str(new), reason=reason)

    def unmerge(self, old: Named, *, reason: str = "") -> None:
        """Undo the `merge` of engine `old`, so that its games count for itself again."""
        self._connection.act(f"engines/{quote(str(old), safe='')}/unmerge/", reason=reason)
