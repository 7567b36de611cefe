"""The client's entry: one arena, and its pools."""

from os import PathLike
from pathlib import Path
from typing import Self, Unpack
from urllib.parse import quote

from registry.errors import NotFoundError

from .connection import Connection
from .local import LocalSite
from .pools import Pool
from .runs import Comparison, Gate, Run, Screen, SpeedTest, Tuning
from .selfplay import SelfPlay
from .sources import Source
from .values import PoolKeywords

LOCAL_PATIENCE = 10


class Arena:
    """`patience` is for how many seconds a request is repeated while the site is away."""

    def __init__(self, url: str, token: str, *, patience: float = 120) -> None:
        self._connection = Connection(url, token, patience)
        self._local: LocalSite | None = None

    @classmethod
    def local(cls, jobs: int | None = None, *, home: str | PathLike[str] | None = None) -> Self:
        """Start a site with workers, on the data of the `arena` command unless `home` is named."""
        site = LocalSite(jobs, home)
        arena = cls.__new__(cls)
        arena._connection = Connection(site.url, site.token, LOCAL_PATIENCE, use_proxies=False)
        arena._local = site
        return arena

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def url(self) -> str:
        return self._connection.url

    def close(self) -> None:
        """A local site stops, and goes on with its unfinished runs when it is next started."""
        self._connection.close()
        if self._local:
            self._local.stop()

    def pool(self, name: str, game: str | None = None, **settings: Unpack[PoolKeywords]) -> Pool:
        """Given a game or other settings, it is made or changed to have them.

        `game_code` is a Python file that registers the game with OpenSpiel.
        """
        try:
            found = self._connection.get(f"pools/{quote(name, safe='')}/")
        except NotFoundError:
            if not game and not settings:
                raise
            found = None
        pool = Pool(self._connection, name, is_local=bool(self._local))
        pool._fit(found, {"game": game, **settings})
        return pool

    def pools(self) -> list[Pool]:
        names = (row["name"] for row in self._connection.each("pools/"))
        return [Pool(self._connection, name, is_local=bool(self._local)) for name in names]

    def save_input(self, match: int, path: str | PathLike[str]) -> None:
        """Save what the match's faulty engine was sent since it started, for `arena replay`."""
        self._connection.download(f"matches/{match}/input/", Path(path))

    def run(self, id: int) -> Run:
        found = self._connection.get(f"runs/{id}/")
        if found["kind"] == "selfplay":
            return self.selfplay_run(id)
        return Run(self._connection, "runs/", found)

    def gate(self, id: int) -> Gate:
        return Gate(self._connection, "gates/", self._connection.get(f"gates/{id}/"))

    def comparison(self, id: int) -> Comparison:
        found = self._connection.get(f"comparisons/{id}/")
        return Comparison(self._connection, "comparisons/", found)

    def screen(self, id: int) -> Screen:
        found = self._connection.get(f"screens/{id}/")
        return Screen(self._connection, "screens/", found)

    def tuning(self, id: int) -> Tuning:
        return Tuning(self._connection, "tunings/", self._connection.get(f"tunings/{id}/"))

    def speed_test(self, id: int) -> SpeedTest:
        found = self._connection.get(f"speed-tests/{id}/")
        return SpeedTest(self._connection, "speed-tests/", found)

    def selfplay_run(self, id: int) -> SelfPlay:
        found = self._connection.get(f"selfplay-runs/{id}/")
        return SelfPlay(self._connection, "selfplay-runs/", found)

    def presets(self) -> dict[str, str]:
        """Return the flags of each preset, by its name."""
        return {one["name"]: one["flags"] for one in self._connection.get("presets/")}

    def add_preset(self, name: str, flags: str) -> None:
        self._connection.act("presets/", name=name, flags=flags)

    def source(self, name: str) -> Source:
        return Source(self._connection, name)
