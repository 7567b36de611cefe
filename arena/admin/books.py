"""The admin's lists and pages of opening books, and of the orders to make one."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html_join

from arena.admin import boards, links
from arena.admin.actions.books import CancelOrder, MakeBook, RenameBook, UploadBook, UseBook
from arena.admin.base import ArenaAdmin
from registry.models import Book, BookOrder, Event, Pool
from registry.services import books
from runner.services import book_making

SAMPLES = 6
"""How many openings a book's page shows."""
LATEST_ORDERS = 5


@admin.register(Book)
class BookAdmin(ArenaAdmin):
    row_actions = (UseBook, RenameBook)
    new_actions = (UploadBook, MakeBook)
    change_list_template = "arena/book_list.html"
    empty_hint = "Chess uses a built-in book unless you upload another."
    list_display = ("name", "played", "size", "pools", "beginning", "created_at")
    list_filter = ("game",)
    search_fields = ("name", "sha256")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Book]:
        return Book.objects.ready()

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        if request.method == "GET":
            books.store_built_in()
        return super().changelist_view(request, {"orders": book_making.orders()[:LATEST_ORDERS]})

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        page: ChangeList = super().get_changelist_instance(request)
        pools = list(Pool.objects.all())
        for book in page.result_list:
            book.used_by = [pool for pool in pools if books.is_used_by(book, pool)]
            book.tested_by = [pool for pool in pools if books.is_default_for_tests(book, pool)]
        return page

    @admin.display(description="game", ordering="game")
    def played(self, book: Book) -> str:
        variant = "Chess960" if book.chess960_line else book.variant
        return f"{book.spec.label} ({variant})" if variant else book.spec.label

    @admin.display(description="used by")
    def pools(self, book: Any) -> str:
        named = [("", links.link("pool", pool.pk, pool)) for pool in book.used_by]
        named += [("tests in ", links.link("pool", pool.pk, pool)) for pool in book.tested_by]
        return format_html_join(", ", "{}{}", named)

    @admin.display(description="SHA-256")
    def beginning(self, book: Book) -> str:
        return book.sha256[:6]

    def details(self, request: HttpRequest, row: Book) -> dict[str, Any]:
        samples = books.openings_at(row, range(min(SAMPLES, row.size or 0)))
        chess = row.spec.board == "chess"
        return {
            "played": self.played(row),
            "pools": [pool for pool in Pool.objects.all() if books.is_used_by(row, pool)],
            "tested_by": [p for p in Pool.objects.all() if books.is_default_for_tests(row, p)],
            "made": Event.objects.filter(action="make book", subject=f"book {row.pk}").first(),
            "samples": [
                (text, boards.diagram(text, row.variant) if chess else None) for text in samples
            ],
            "pieces": boards.piece_definitions(),
        }


@admin.register(BookOrder)
class BookOrderAdmin(ArenaAdmin):
    row_actions = (CancelOrder,)
    empty_hint = "“Make a book”, above the list of books, orders one."
    list_display = ("__str__", "status", "found", "book", "created_at")
    list_select_related = ("book",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[BookOrder]:
        return book_making.orders()

    def details(self, request: HttpRequest, row: BookOrder) -> dict[str, Any]:
        return {
            "live": row.is_unfinished,
            "badge": links.badge(row.status),
            "meter": links.progress(row.found, row.asked.count),
        }
