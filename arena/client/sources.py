"""The client's object for a source."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from urllib.parse import quote

from .connection import Connection, Json


class Source:
    """A git repository whose commits are engines. Get one from `Arena.source`.

    `data` is the API's JSON for the source, as of the object's creation or its last `update`.
    """

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection, self._route = connection, f"sources/{quote(name, safe='')}/"
        self.data: Json = connection.get(self._route)

    def __repr__(self) -> str:
        return f"<Source {self.data['name']}>"

    def update(self, *, artifacts: Iterable[str | PathLike[str]] = (), **changes: object) -> None:
        """Change the source's settings, and upload `artifacts` as its files.

        `changes` are the flags of `arena source update`, such as `preset` and `require_bench`. An
        artifact replaces the source's file of the same name.
        """
        if stored := [self._upload(Path(path)) for path in artifacts]:
            changes["stored"] = stored
        self.data = self._connection.change(self._route, **changes)

    def networks(self) -> list[Json]:
        """Return the source's network files as dictionaries, newest first.

        Each has a `name`, a `sha256`, and in `tests` the run numbers of the tests that used it.
        """
        return list(self._connection.get(f"{self._route}networks/"))

    def add_network(self, path: str | PathLike[str]) -> Json:
        """Upload the network file at `path`, and return its entry in `networks`.

        A comparison can then ask for the network by its file name.
        """
        return self._connection.act(f"{self._route}networks/", **self._upload(Path(path)))

    def download(self, network: Json, path: str | PathLike[str]) -> None:
        """Save `network`, which is one of the entries of `networks`, at `path`."""
        self._connection.download(f"artifacts/{network['sha256']}/", Path(path))

    def reset_bench(self, engine: str, bench: int | None = None) -> None:
        """Forget the node count that the bench of `engine` must give, or set it to `bench`.

        `engine` is an ID or NAME@REF. A forgotten count is set anew by the commit message, or by
        the next host that plays the engine.
        """
        self._connection.act(f"{self._route}reset-bench/", engine=engine, bench=bench)

    def _upload(self, path: Path) -> Json:
        return {"name": path.name, "sha256": self._connection.upload("artifacts/", path)["sha256"]}
