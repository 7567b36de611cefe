"""The routes for stored files and opening books.

An upload's body is the file itself, and is streamed.
"""

from typing import Any

from django.http import FileResponse
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from arena.api.idempotency import KEY
from arena.api.serializers import files as serializers
from arena.api.views.base import ArenaViewSet
from arena.web.middleware import content_length
from registry.book.request import BookRequest
from registry.conditions import Conditions
from registry.errors import InvalidError
from registry.models import Book, BookOrder
from registry.services import books, pools, store
from registry.services.audit import Actor
from runner.services import book_making, preflight

BINARY = "application/octet-stream"


def upload_size(request: Request) -> int:
    """Return an upload's size in bytes. Raise InvalidError if it is empty or multipart."""
    size = content_length(request)
    if not size or request.content_type.startswith("multipart/"):
        raise InvalidError(
            "Send the file itself as the body, with its Content-Length, as `curl -T FILE` does."
        )
    return size


class ArtifactViewSet(ArenaViewSet):
    lookup_field, lookup_value_converter = "sha256", "str"

    @extend_schema(
        parameters=[serializers.ArtifactQuerySerializer],
        request={BINARY: bytes},
        responses={201: serializers.StoredFileSerializer},
    )
    def upload(self, request: Request, file: str = "") -> Response:
        """Store a file, such as weights or an executable, and return its hash.

        Use the hash in an engine's `stored`.
        """
        expected = self.query(serializers.ArtifactQuerySerializer).get("sha256")
        sha256 = store.upload(request, upload_size(request), expected, actor=self.actor)
        return Response(serializers.StoredFileSerializer({"sha256": sha256}).data, status=201)

    @extend_schema("download_artifact", responses={(200, BINARY): bytes})
    def retrieve(self, request: Request, sha256: str) -> FileResponse:
        return FileResponse(store.open_stored(sha256), content_type=BINARY)


class BookViewSet(ListModelMixin, ArenaViewSet):
    queryset = Book.objects.ready()
    serializer_class = serializers.BookSerializer

    def filter_queryset(self, queryset: Any) -> Any:
        books.store_built_in()
        return super().filter_queryset(queryset)

    @extend_schema(
        parameters=[serializers.BookQuerySerializer],
        request={BINARY: bytes},
        responses={201: serializers.BookSerializer},
    )
    def upload(self, request: Request, file: str = "") -> Response:
        """Check and store an opening book. Its `id` is the value of the condition `book`."""
        query = self.query(serializers.BookQuerySerializer)
        if not (name := query.get("name", file)):
            raise InvalidError("name: This field is required.")
        pool, size = pools.resolve(query.get("pool")), upload_size(request)
        books.require_size(size, name)
        with store.received(request, size) as received:
            conditions, plies = Conditions.resolve(pool.conditions, {}), query.get("plies")
            book = preflight.load_book(
                received.file, name, pool, conditions, plies=plies, actor=self.actor
            )
        return Response(serializers.BookSerializer(book).data, status=201)


class BookOrderViewSet(ListModelMixin, RetrieveModelMixin, ArenaViewSet):
    queryset = BookOrder.objects.all()
    serializer_class = serializers.BookOrderSerializer

    def get_queryset(self) -> Any:
        return self.queryset if getattr(self, "swagger_fake_view", False) else book_making.orders()

    @extend_schema("make_book", [KEY], serializers.BookRequestSerializer)
    def create(self, request: Request) -> Response:
        """Have a worker make an opening book with an engine.

        Poll the order until it has a `book`. An order that fails or is cancelled never gets one, so
        check its `status` too.
        """
        data = self.body(serializers.BookRequestSerializer)

        def order(actor: Actor) -> BookOrder:
            return book_making.order(self.request_from(BookRequest, data), actor=actor)

        return self.create_idempotently(data, order, serializers.BookOrderSerializer)

    @extend_schema("cancel_book_order", request=None)
    @action(["post"], detail=True)
    def cancel(self, request: Request, id: int) -> Response:
        book_making.cancel(order := self.get_object(), actor=self.actor)
        return Response(serializers.BookOrderSerializer(order).data)
