"""Uploads and downloads. A body here is the file itself, and it is streamed.

`curl -T FILE` sends PUT unless told `-X POST`, and it may add the file's name to an address that
ends with a slash. So each upload has four routes.
"""

from typing import Any

from django.db.models import QuerySet
from django.http import FileResponse
from rest_framework import serializers

from arena import shapes
from arena.api import filters
from arena.api.fields import Body, Text, text
from arena.api.routing import Call, endpoint
from arena.middleware import content_length
from arena.roles import Role
from registry.conditions import Conditions
from registry.errors import InvalidError
from registry.models import Book
from registry.services import books, pools, store
from runner.services import preflight

UPLOAD: dict[str, Any] = {"status": 201, "raw": True, "slow": True}


class Upload(Body):
    sha256 = serializers.RegexField(
        r"^[0-9a-f]{64}\Z", required=False, help_text="If given, other content is refused."
    )


class BookFileUpload(Body):
    name = Text(max_length=255, required=False, help_text="By default the file's name.")
    pool = text(help_text="It is checked for this pool's game.")
    plies = serializers.IntegerField(required=False, help_text="Cuts a PGN or Polyglot book.")


class BookUpload(BookFileUpload):
    name = Text(max_length=255)


def _size(call: Call) -> int:
    size = content_length(call.request)
    if not size or call.request.content_type.startswith("multipart/"):
        raise InvalidError(
            "Send the file itself as the body, with its Content-Length, as `curl -T FILE` does."
        )
    return size


@endpoint("POST", "artifacts/", Role.MAINTAINER, Upload, shapes.stored_file, **UPLOAD)
def upload_artifact(call: Call) -> str:
    """Store weights or an executable. Name it in an engine's `stored` by the hash returned."""
    return store.upload(call.request, _size(call), call.data.get("sha256"), actor=call.actor)


@endpoint("PUT", "artifacts/", Role.MAINTAINER, Upload, shapes.stored_file, **UPLOAD)
def put_artifact(call: Call) -> str:
    """The same as POST."""
    return upload_artifact(call)


@endpoint("POST", "artifacts/<str:file>", Role.MAINTAINER, Upload, shapes.stored_file, **UPLOAD)
def upload_artifact_file(call: Call, **_: str) -> str:
    """The same as POST `artifacts/`. The file's name is not kept."""
    return upload_artifact(call)


@endpoint("PUT", "artifacts/<str:file>", Role.MAINTAINER, Upload, shapes.stored_file, **UPLOAD)
def put_artifact_file(call: Call, **_: str) -> str:
    """What `curl -T FILE` sends to `artifacts/`. The file's name is not kept."""
    return upload_artifact(call)


@endpoint("GET", "artifacts/<str:sha256>/", returns="application/octet-stream")
def download_artifact(_call: Call, sha256: str) -> FileResponse:
    return FileResponse(store.open_stored(sha256), content_type="application/octet-stream")


@endpoint("GET", "books/", returns=shapes.book, filters=filters.Unfiltered)
def list_books(_call: Call) -> QuerySet[Book]:
    return Book.objects.ready()


@endpoint("POST", "books/", Role.MAINTAINER, BookUpload, shapes.book, **UPLOAD)
def upload_book(call: Call) -> Book:
    """Check and store an opening book. Its `id` is the value of the condition `book`."""
    return _store_book(call, call.data["name"])


@endpoint("PUT", "books/", Role.MAINTAINER, BookUpload, shapes.book, **UPLOAD)
def put_book(call: Call) -> Book:
    """The same as POST."""
    return upload_book(call)


@endpoint("POST", "books/<str:file>", Role.MAINTAINER, BookFileUpload, shapes.book, **UPLOAD)
def upload_book_file(call: Call, file: str) -> Book:
    """The same as POST `books/`, with the file's name for the book's."""
    return _store_book(call, call.data.get("name", file))


@endpoint("PUT", "books/<str:file>", Role.MAINTAINER, BookFileUpload, shapes.book, **UPLOAD)
def put_book_file(call: Call, file: str) -> Book:
    """What `curl -T FILE` sends to `books/`."""
    return upload_book_file(call, file)


def _store_book(call: Call, name: str) -> Book:
    pool, size = pools.resolve(call.data.get("pool")), _size(call)
    books.require_size(size, name)
    with store.received(call.request, size) as file:
        conditions = Conditions.resolve(pool.conditions, {})
        plies = call.data.get("plies")
        return preflight.load_book(file.file, name, pool, conditions, plies=plies, actor=call.actor)
