"""The client's entry point, `Arena`."""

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
"""For how many seconds a request to a local site is retried."""


class Arena:
    """A connection to the Engine Arena site at `url`, authenticated by an API `token`.

    A request is retried for up to `patience` seconds while the site is unreachable or busy. Use the
    object in a `with` block, or call `close`. `Arena.local` starts a site of your own.
    """

    def __init__(self, url: str, token: str, *, patience: float = 120) -> None:
        self._connection = Connection(url, token, patience)
        self._local: LocalSite | None = None

    @classmethod
    def local(cls, jobs: int | None = None, *, home: str | PathLike[str] | None = None) -> Self:
        """Start a private site with workers on this machine, and return a connection to it.

        `jobs` is how many games are played at once. The site uses the same data as the `arena`
        command, unless `home` names another data directory. It stops at `close`, or when your
        process ends.
        """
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
        """The site's address, without `/api/v1`."""
        return self._connection.url

    def close(self) -> None:
        """Close the connection, and stop the site if `Arena.local` started it.

        A local site continues its unfinished runs when it is next started.
        """
        self._connection.close()
        if self._local:
            self._local.stop()

    def pool(self, name: str, game: str | None = None, **settings: Unpack[PoolKeywords]) -> Pool:
        """Return the pool `name`. With a `game` or other `settings`, create or update it first.

        `game` is a name such as `chess` or `openspiel:connect_four`. `game_code` is a Python file
        that registers your own game with OpenSpiel. `PoolKeywords` describes the other settings.
        Raise NotFoundError if the pool does not exist and you give no game or settings.
        """
        try:
            found = self._connection.get(f"pools/{quote(name, safe='')}/")
        except NotFoundError:
            if not game and not settings:
                raise
            found = None
        pool = Pool(self._connection, name, is_local=bool(self._local))
        pool._apply_settings(found, {"game": game, **settings})
        return pool

    def pools(self) -> list[Pool]:
        """Return all of the site's pools."""
        names = (row["name"] for row in self._connection.each("pools/"))
        return [Pool(self._connection, name, is_local=bool(self._local)) for name in names]

    def save_input(self, match: int, path: str | PathLike[str]) -> None:
        """Save to `path` all that the faulty engine of a `match` was sent since it started.

        `arena replay` reads the file. Raise NotFoundError if the match has no such input.
        """
        self._connection.download(f"matches/{match}/input/", Path(path))

    def run(self, id: int) -> Run:
        """Return the run with this `id`, of any kind.

        A self-play run is returned as a `SelfPlay`, and any other as a plain `Run`. For a verdict,
        use `gate`, `comparison`, `screen`, `tuning` or `speed_test`.
        """
        found = self._connection.get(f"runs/{id}/")
        if found["kind"] == "selfplay":
            return self.selfplay_run(id)
        return Run(self._connection, "runs/", found)

    def gate(self, id: int) -> Gate:
        """Return the existing gate whose run number is `id`."""
        return Gate(self._connection, "gates/", self._connection.get(f"gates/{id}/"))

    def comparison(self, id: int) -> Comparison:
        """Return the existing comparison whose run number is `id`."""
        found = self._connection.get(f"comparisons/{id}/")
        return Comparison(self._connection, "comparisons/", found)

    def screen(self, id: int) -> Screen:
        """Return the existing screen whose run number is `id`."""
        found = self._connection.get(f"screens/{id}/")
        return Screen(self._connection, "screens/", found)

    def tuning(self, id: int) -> Tuning:
        """Return the existing tuning whose run number is `id`."""
        return Tuning(self._connection, "tunings/", self._connection.get(f"tunings/{id}/"))

    def speed_test(self, id: int) -> SpeedTest:
        """Return the existing speed test whose run number is `id`."""
        found = self._connection.get(f"speed-tests/{id}/")
        return SpeedTest(self._connection, "speed-tests/", found)

    def selfplay_run(self, id: int) -> SelfPlay:
        """Return the existing self-play run whose number is `id`."""
        found = self._connection.get(f"selfplay-runs/{id}/")
        return SelfPlay(self._connection, "selfplay-runs/", found)

    def presets(self) -> dict[str, str]:
        """Return the flags of each preset, by the preset's name.

        A test takes a name as `preset`.
        """
        return {row["name"]: row["flags"] for row in self._connection.get("presets/")}

    def add_preset(self, name: str, flags: str) -> None:
        """Store a test's `flags`, such as `--tc 2+0.02 --sprt 0 10`, as the preset `name`.

        This replaces any preset of the same name.
        """
        self._connection.act("presets/", name=name, flags=flags)

    def source(self, name: str) -> Source:
        """Return the source `name`, which is a git repository whose commits are engines."""
        return Source(self._connection, name)
