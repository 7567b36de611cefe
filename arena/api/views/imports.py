"""The route that imports games. An upload's body is the file itself, and is streamed."""

from contextlib import nullcontext

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from arena.api.serializers.imports import ImportedSerializer, ImportQuerySerializer
from arena.api.views.base import ArenaViewSet
from arena.api.views.files import BINARY, upload_size
from matches.transfer import any_file
from matches.transfer.pgn_file import GameFile, ImportRequest
from registry.services import store


class ImportViewSet(ArenaViewSet):
    @extend_schema(
        parameters=[ImportQuerySerializer],
        request={BINARY: bytes},
        responses={201: ImportedSerializer},
    )
    def upload(self, request: Request, file: str = "") -> Response:
        """Import a PGN file, or a zip archive of several. Sending it again adds nothing."""
        query, size = self.query(ImportQuerySerializer), upload_size(request)
        asked = ImportRequest(one_list=query.get("one_list", False))
        with store.received(request, size) as received:
            name = query.get("name") or file or "an upload"
            games = GameFile(name, size, lambda: nullcontext(received.file))
            done = any_file.import_uploads([games], asked, pool=query.get("pool"), actor=self.actor)
        return Response(ImportedSerializer(done).data, status=201)
