from collections.abc import Iterable
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, re_path
from django.utils.http import content_disposition_header

from arena.admin import boards, charts, links
from arena.admin.actions import ledger
from arena.admin.base import NumberSearch, link_column
from matches.models import GameRecord, Match, Result
from matches.transfer import exporting
from registry.formats import pgn_records
from registry.outcomes import SIDES, Termination

_SUFFIXES = {"pgn": "pgn", "log": "log", "metrics": "csv"}


class LinkedFilter(admin.SimpleListFilter):
    """Reached by links from other pages. It has too many values to list, so it shows its own."""

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(value, value)] if (value := self.value()) else []


class EngineFilter(LinkedFilter):
    title = parameter_name = "engine"

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        return queryset.involving(self.value())


class OpponentFilter(EngineFilter):
    title = parameter_name = "opponent"


class OutcomeFilter(admin.SimpleListFilter):
    title = parameter_name = "result"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        engine = request.GET.get("engine")
        own = [("win", f"won by {engine}"), ("loss", f"lost by {engine}")] if engine else []
        return [*own, *Result.choices]

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        if self.value() in ("win", "loss"):
            return queryset.with_outcome(request.GET.get("engine", ""), self.value())
        return queryset.filter(result=self.value()) if self.value() else queryset


class RunFilter(LinkedFilter):
    title = parameter_name = "run"

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        number = self.value() or ""
        return queryset.filter(batch__run=number) if number.isdecimal() else queryset.none()


class TerminationFilter(admin.SimpleListFilter):
    title = parameter_name = "termination"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(name.value, name.replace("_", " ")) for name in Termination]

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        return queryset.filter(termination=self.value()) if self.value() else queryset


class MarkFilter(admin.SimpleListFilter):
    title = parameter_name = "mark"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("fault", "forfeit or void"), ("repeat", "repeat"), ("excluded", "excluded")]

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        marked = {
            "fault": queryset.faulty(),
            "repeat": queryset.filter(repeat=True),
            "excluded": queryset.filter(exclusion__gt=""),
        }
        return marked.get(self.value() or "", queryset)


@admin.register(Match)
class MatchAdmin(NumberSearch):
    row_actions = (
        ledger.Report,
        ledger.Exclude,
        ledger.Include,
        ledger.ResetRunning,
        ledger.AbortMatch,
    )
    empty_hint = "Start a run or schedule a batch."
    list_display = (
        "__str__",
        "white_engine",
        "outcome",
        "black_engine",
        "state",
        "ending",
        "its_batch",
        "reported_at",
    )
    list_filter = (
        EngineFilter,
        OpponentFilter,
        RunFilter,
        OutcomeFilter,
        "status",
        "pool",
        MarkFilter,
        TerminationFilter,
    )
    linked_filters = ("batch", "worker", "white", "black")
    sortable_by = ()
    ordering = ("-id",)
    engine_fields = SIDES
    its_batch = link_column("batch", "batch_id", "batch")

    def get_urls(self) -> list[URLPattern]:
        route = rf"^(?P<match_id>\d{{1,18}})/(?P<part>{'|'.join(_SUFFIXES)})/$"
        download = re_path(route, self.admin_site.admin_view(_download), name="match_file")
        return [download, *super().get_urls()]

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        return super().get_actions(request) | {"download": (_export, "download", "Download PGN")}

    @admin.display(description="white")
    def white_engine(self, match: Match) -> str:
        return links.link("engine", match.white_id, match.white_label)

    @admin.display(description="black")
    def black_engine(self, match: Match) -> str:
        return links.link("engine", match.black_id, match.black_label)

    @admin.display(description="result")
    def outcome(self, match: Match) -> str:
        return match.pgn_result if match.status in Match.VALID else ""

    @admin.display(description="status")
    def state(self, match: Match) -> str:
        return links.badge("excluded" if match.exclusion else match.status)

    @admin.display(description="termination")
    def ending(self, match: Match) -> str:
        words = match.termination.replace("_", " ")
        return f"{words} (repeat)" if match.repeat else words

    def details(self, request: HttpRequest, row: Match) -> dict[str, Any]:
        record = GameRecord.objects.filter(match=row).first() or GameRecord()
        board = row.pool.spec.board
        chess = board == "chess" or not (row.pool.game or pgn_records.is_5d(record.pgn))
        score_chart, time_chart = charts.moves(record.metrics, chess=chess)
        live = row.status in Match.UNFINISHED
        current, steps = None, boards.steps(record.pgn) if chess and record.pgn else []
        if live and board == "chess":
            variant = (row.batch.conditions or {}).get("variant", "")
            current = boards.standing(row.position or row.opening or "startpos", variant)
        elif live and board == "text":
            current = boards.text_standing(row.pool.game, row.position or row.opening)
        elif record.pgn and board == "text":
            steps = boards.text_steps(row.pool.game, record.pgn)
        return {
            "title": f"{row}: {row.white_label} vs {row.black_label}",
            "live": live,
            "record": record,
            "shown": {
                name: getattr(record, name)[: boards.MAX_SHOWN_BYTES] for name in ("pgn", "log")
            },
            "sides": [
                (side, row.engine_id(side), row.label(side), row.side(side)) for side in SIDES
            ],
            "steps": steps,
            "as_text": board == "text",
            "current": current,
            "multiverse": boards.multiverse(record.boards),
            "pieces": boards.piece_definitions(),
            "score_chart": score_chart,
            "time_chart": time_chart,
        }


def _download(_request: HttpRequest, match_id: str, part: str) -> StreamingHttpResponse:
    record = get_object_or_404(GameRecord, match=match_id)
    return _attachment([getattr(record, part)], f"match-{match_id}.{_SUFFIXES[part]}")


def _export(_admin: Any, _request: HttpRequest, chosen: QuerySet[Match]) -> StreamingHttpResponse:
    return _attachment(exporting.export(chosen, "pgn"), "games.pgn")  # type: ignore[arg-type]


def _attachment(chunks: Iterable[str], name: str) -> StreamingHttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return StreamingHttpResponse(chunks, content_type="text/plain; charset=utf-8", headers=headers)
