"""Serializers for stored files, opening books, book orders and the export of games."""

from typing import ClassVar

from rest_framework import serializers

from arena.api.serializers.base import InputSerializer, OutputSerializer, example
from arena.api.serializers.engines import SHA256
from arena.api.serializers.fields import Text, Time, text
from arena.api.serializers.pools import ListQuerySerializer
from matches.selectors.games import Selection
from matches.transfer.exporting import FORMATS
from registry.book.request import BookRequest
from registry.inputs.fields import declared
from registry.models import Book, BookOrder
from registry.services import books


class StoredFileSerializer(OutputSerializer):
    sha256 = serializers.CharField()


class BookSerializer(OutputSerializer):
    id = serializers.IntegerField()
    name = serializers.CharField()
    game = serializers.CharField()
    variant = serializers.CharField(allow_null=True)
    sha256 = serializers.CharField()
    size = serializers.IntegerField()
    chess960 = serializers.SerializerMethodField()
    built_in = serializers.SerializerMethodField(help_text="`balanced`, `unbalanced` or null.")

    def get_chess960(self, book: Book) -> bool:
        return bool(book.chess960_line)

    def get_built_in(self, book: Book) -> str | None:
        return books.built_in_name(book) or None


@example(engine="a", count=1000)
class BookRequestSerializer(InputSerializer):
    declarations: ClassVar = declared(BookRequest)


class BookOrderSerializer(OutputSerializer):
    id = serializers.IntegerField()
    status = serializers.CharField(help_text=f"One of {', '.join(BookOrder.Status.values)}.")
    engine = serializers.CharField(source="asked.engine")
    count = serializers.IntegerField(source="asked.count")
    found = serializers.IntegerField(help_text="The openings so far.")
    book = serializers.IntegerField(source="book_id", allow_null=True, help_text="Once finished.")
    message = serializers.CharField(allow_null=True, help_text="Why it failed.")
    created_at = Time()


class ArtifactQuerySerializer(InputSerializer):
    sha256 = serializers.RegexField(SHA256, required=False, help_text="Other content is refused.")


class BookQuerySerializer(InputSerializer):
    name = Text(max_length=255, required=False, help_text="Needed if the address names no file.")
    pool = text(help_text="It is checked for this pool's game.")
    plies = serializers.IntegerField(required=False, help_text="Cuts a PGN or Polyglot book.")


class ExportQuerySerializer(ListQuerySerializer):
    declarations: ClassVar = {**declared(Selection), **ListQuerySerializer.declarations}
    format = serializers.ChoiceField(FORMATS, default="pgn")
    include_excluded = serializers.BooleanField(default=False)
    fitted = serializers.BooleanField(
        default=False, help_text="Only the games of a rating list's fit. Conditions imply it."
    )
    comments = text(help_text="Adds to PGN comments: any of `nodes,timeleft,pv`, or `all`.")
