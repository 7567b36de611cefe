from typing import ClassVar

from rest_framework import serializers

from arena.api.serializers.base import InputSerializer, OutputSerializer
from arena.api.serializers.engines import SHA256
from arena.api.serializers.fields import Text, text
from arena.api.serializers.pools import ListQuerySerializer
from matches.selectors.games import Selection
from matches.transfer.exporting import FORMATS
from registry.inputs.fields import declared
from registry.models import Book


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

    def get_chess960(self, book: Book) -> bool:
        return bool(book.chess960_line)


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
