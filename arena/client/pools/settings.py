"""The methods of `Pool` for its settings and books, and helpers that all of its methods share."""

import hashlib
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack
from urllib.parse import quote

from arena.client.connection import Connection, Json, given
from arena.client.runs import FIRST_PAUSE, LONGEST_PAUSE
from arena.client.values import AnyPath, Engine, PoolKeywords
from registry.conditions import CONDITIONS
from registry.errors import ConflictError, InvalidError, NotFoundError

Named = Engine | str
"""An engine, or its ID."""
Options = Mapping[str, object]


class PoolSettings:
    """The part of `Pool` that deals with its settings and opening books."""

    def __init__(self, connection: Connection, name: str, *, is_local: bool) -> None:
        self._connection, self.name, self._is_local = connection, name, is_local
        self._route = f"pools/{quote(name, safe='')}/"

    def __repr__(self) -> str:
        return f"<Pool {self.name}>"

    @property
    def champion(self) -> str | None:
        """The ID of the pool's champion, or None if it has none. Each access asks the site."""
        champion: str | None = self._connection.get(self._route)["champion"]
        return champion

    def update(self, *, game: str | None = None, **settings: Unpack[PoolKeywords]) -> None:
        """Change the pool's `game`, default playing conditions or other `settings`.

        Settings that you leave out or give as None stay as they are. No change is sent if the pool
        has these settings already. `PoolKeywords` describes the settings.
        """
        self._apply_settings(self._connection.get(self._route), {"game": game, **settings})

    def add_book(self, path: AnyPath, *, plies: int | None = None) -> int:
        """Upload the opening book at `path`, and return its ID for the condition `book`.

        `plies` cuts the lines of a PGN or Polyglot book after that many plies.
        """
        query = {"name": Path(path).name, "pool": self.name, "plies": plies}
        return int(self._connection.upload("books/", Path(path), **query)["id"])

    def make_book(self, engine: Named, count: int, **settings: int | str) -> int:
        """Have a worker make a book of `count` openings with `engine`, and wait for it.

        Return the book's ID for the condition `book`. `settings` are the flags of
        `arena book make`, such as `min_score` or `genfens`. Raise ConflictError if the order fails
        or is cancelled.
        """
        order = self._connection.create(
            "book-orders/", engine=id_of(engine), count=count, **settings
        )
        started = time.monotonic()
        while order["status"] in ("queued", "running"):
            time.sleep(min(FIRST_PAUSE + (time.monotonic() - started) / 20, LONGEST_PAUSE))
            order = self._connection.get(f"book-orders/{order['id']}/")
        if not order["book"]:
            raise ConflictError(order["message"] or f"Book order {order['id']} was cancelled.")
        return int(order["book"])

    def built_in_book(self, name: str) -> int:
        """Return the ID of the built-in chess book `name`, which is `balanced` or `unbalanced`.

        The ID is a value for the condition `book`. Raise NotFoundError if there is no such book.
        """
        for book in self._connection.each("books/"):
            if book["built_in"] == name:
                return int(book["id"])
        raise NotFoundError(
            f"There is no built-in book {name}. Where chess is played, there are balanced and "
            "unbalanced."
        )

    def _body_from(self, keywords: Mapping[str, Any]) -> Json:
        """Return a request body for `keywords`, with the playing conditions under `conditions`.

        A file given as `openings` is uploaded, and a built-in book's name becomes its ID.
        """
        body = given(keywords)
        if openings := body.pop("openings", None):
            if body.get("book") or body.get("no_book"):
                raise InvalidError("Give only one of `openings`, `book` and `no_book`.")
            body["book"] = self.add_book(openings, plies=body.pop("plies", None))
        if isinstance(body.get("book"), str):
            body["book"] = self.built_in_book(body["book"])
        if conditions := {name: body.pop(name) for name in CONDITIONS if name in body}:
            body["conditions"] = body.get("conditions", {}) | conditions
        return body

    def _apply_settings(self, found: Json | None, settings: Json) -> None:
        """Give the pool these `settings`.

        `found` is the pool's JSON, or None to create the pool.
        """
        settings = given(settings)
        # The site checks a book against the pool's game, so the book is sent after the game is set.
        has_book = "openings" in settings or isinstance(settings.get("book"), str)
        later = ("openings", "plies", "book") if has_book else ()
        book = {name: settings.pop(name) for name in later if name in settings}
        found = self._send_settings(found, settings)
        if book:
            self._send_settings(found, book)

    def _send_settings(self, found: Json | None, settings: Json) -> Json:
        """Create the pool, or change it if `settings` differ from `found`. Return its JSON."""
        body = self._body_from(settings)
        body |= {name: str(body[name]) for name in ("champion", "since") if name in body}
        if code := body.get("game_code"):
            if not Path(code).is_file():
                raise InvalidError(f"{code} is no file. A game's code is one Python file.")
            body["game_code"] = hashlib.sha256(Path(code).read_bytes()).hexdigest()
            if body["game_code"] != (found or {}).get("game_code"):
                self._connection.upload("artifacts/", Path(code))
        if not found:
            try:
                return self._connection.create("pools/", name=self.name, **body)
            except ConflictError:
                # Another client has just created the pool.
                found = dict(self._connection.get(self._route))
        wanted = body | {"conditions": found["conditions"] | body.get("conditions", {})}
        if wanted.items() <= found.items():
            return found
        return self._connection.change(self._route, **body)

    def _store(self, name: str, path: Path) -> Json:
        """Upload a file or directory, and return its entry for the `stored` list of an engine."""
        stored = self._connection.upload("artifacts/", path)
        return {"name": name, "sha256": stored["sha256"], "directory": path.is_dir()}


def id_of(engine: Named | None) -> str | None:
    return None if engine is None else str(engine)


def option_pairs(options: Options | None) -> list[list[str]] | None:
    """Return `options` as the API's [name, value] pairs of strings, or None if it is empty."""
    return [[name, str(value)] for name, value in options.items()] if options else None
