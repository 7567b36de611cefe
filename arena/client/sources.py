"""A git repository whose commits are engines, and its networks."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from urllib.parse import quote

from .connection import Connection, Json


class Source:
    """`data` holds what the site last said of it."""

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection, self._route = connection, f"sources/{quote(name, safe='')}/"
        self.data: Json = connection.get(self._route)

    def __repr__(self) -> str:
        return f"<Source {self.data['name']}>"

    def update(self, *, artifacts: Iterable[str | PathLike[str]] = (), **changes: object) -> None:
        """The keywords are the flags of `source update`, such as `preset` and `require_bench`."""
        if stored := [self._upload(Path(path)) for path in artifacts]:
            changes["stored"] = stored
        self.data = self._connection.change(self._route, **changes)

    def networks(self) -> list[Json]:
        """Return the networks, the latest first, each with the numbers of its `tests`."""
        return list(self._connection.get(f"{self._route}networks/"))

    def add_network(self, path: str | PathLike[str]) -> Json:
        return self._connection.act(f"{self._route}networks/", **self._upload(Path(path)))

    def download(self, network: Json, path: str | PathLike[str]) -> None:
        """Write one of `networks()` to a file."""
        self._connection.download(f"artifacts/{network['sha256']}/", Path(path))

    def reset_bench(self, engine: str, bench: int | None = None) -> None:
        """Drop the count that a commit is held to, or put the right one in its place."""
        self._connection.act(f"{self._route}reset-bench/", engine=engine, bench=bench)

    def _upload(self, path: Path) -> Json:
        return {"name": path.name, "sha256": self._connection.upload("artifacts/", path)["sha256"]}
