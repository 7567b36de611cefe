from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from arena.admin import boards
from arena.admin.actions import setup
from arena.admin.base import ArenaAdmin
from registry.models import Book
from registry.services import books

SAMPLES = 6


@admin.register(Book)
class BookAdmin(ArenaAdmin):
    row_actions = (setup.RenameBook,)
    new_actions = (setup.UploadBook,)
    empty_hint = "Chess uses a built-in book unless you upload another."
    list_display = ("name", "game", "size", "created_at")
    list_filter = ("game",)
    search_fields = ("name", "sha256")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Book]:
        return Book.objects.ready()

    def details(self, request: HttpRequest, row: Book) -> dict[str, Any]:
        samples = books.openings_at(row, range(min(SAMPLES, row.size or 0)))
        chess = row.spec.board == "chess"
        return {
            "samples": [
                (text, boards.standing(text, row.variant) if chess else None) for text in samples
            ],
            "pieces": boards.piece_definitions(),
        }
