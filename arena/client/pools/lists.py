"""A pool's games and rating lists: reading, importing, exporting and correcting them."""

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
        """The pool's own list, or the one with these conditions. All games stay in its fit."""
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
        """The newest first. `filters` are the others of the API's `matches/`."""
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
        """With `fitted` or any conditions, write only the games behind that leaderboard.

        `comments` adds to each move in PGN any of `nodes,timeleft,pv`, or `all`.
        """
        which = {
            "include_excluded": include_excluded,
            "fitted": fitted,
            "board": board,
            **conditions,
        }
        which |= {"comments": comments, "engine": id_of(engine), "against": id_of(against)}
        which |= {"result": result, "termination": termination, "batch": batch, "run": run}
        self._connection.download("export/", Path(path), pool=self.name, format=format, **which)

    def import_games(self, *paths: AnyPath, one_list: bool = False) -> Imported:
        """Import PGN files and folders as one run. If a file cannot be read, none is imported."""
        named = [Path(path) for path in paths]
        files, left = folders.game_files(named)
        if left:
            warnings.warn(f"Not read from the folders: {some(list(map(str, left)))}.", stacklevel=2)
        query = {"pool": self.name, "name": some([one.name for one in named], 3)[:200]}
        with archives.as_one(files) as path:
            return Imported.of(
                self._connection.upload("imports/", path, **query, one_list=one_list)
            )

    def aliases(self) -> dict[str, str]:
        """Return the names that imports count as others, with what each counts as."""
        return dict(self._connection.get(f"{self._route}aliases/")["aliases"])

    def update_aliases(
        self, aliases: Mapping[str, str] | None = None, *, forget: Sequence[str] = ()
    ) -> None:
        """Add and forget aliases for later imports. Stored games keep their players."""
        self._connection.change(f"{self._route}aliases/", aliases=aliases, forget=forget)

    def merge(self, old: Named, new: Named, *, reason: str = "") -> None:
        """Count the games of `old` for `new`, until `unmerge` undoes it."""
        route = f"engines/{quote(str(old), safe='')}/merge/"
        self._connection.act(route, into=str(new), reason=reason)

    def unmerge(self, old: Named, *, reason: str = "") -> None:
        self._connection.act(f"engines/{quote(str(old), safe='')}/unmerge/", reason=reason)
