"""The admin's list and pages of matches, and the downloads of their records."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, re_path
from django.utils.html import format_html
from django.utils.http import content_disposition_header

from arena.admin import boards, links, match_filters, move_charts
from arena.admin.actions import ledger
from arena.admin.base import NumberSearch, link_column
from matches.models import GameRecord, Match
from matches.transfer import exporting
from registry.errors import NotFoundError
from registry.formats import move_comments, pgn_records
from registry.games.outcomes import SIDES
from registry.inputs.text import without_colours
from registry.models import Engine

SUGGESTED_ENGINES = 500
_DEBUGGER = "gdb -batch -ex run -ex 'thread apply all bt' --args"
_SUFFIXES = {"pgn": "pgn", "full-pgn": "pgn", "log": "log", "metrics": "csv", "input": "input"}
"""The file extension of each part of a game's record that can be downloaded."""


@admin.register(Match)
class MatchAdmin(NumberSearch):
    row_actions = (
        ledger.Report,
        ledger.Correct,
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
        "its_run",
        "its_batch",
        "reported_at",
    )
    list_filter = match_filters.ALL
    sortable_by = ()
    ordering = ("-id",)
    engine_fields = SIDES
    its_run = link_column("run", "run_id", "run")
    its_batch = link_column("batch", "batch_id", "batch")

    def get_urls(self) -> list[URLPattern]:
        # The route matches paths such as `12/pgn/`.
        route = rf"^(?P<match_id>\d{{1,18}})/(?P<part>{'|'.join(_SUFFIXES)})/$"
        download = re_path(route, self.admin_site.admin_view(_download), name="match_file")
        return [download, *super().get_urls()]

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        with_excluded = partial(_export, include_excluded=True)
        in_full = partial(_export, comments=move_comments.CHOICES)
        return super().get_actions(request) | {
            "download": (_export, "download", "Download PGN without excluded games"),
            "download_all": (with_excluded, "download_all", "Download PGN with excluded games"),
            "download_full": (in_full, "download_full", "Download PGN with nodes, clocks and PVs"),
        }

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        latest = Engine.objects.order_by("-created_at").values_list("pk", flat=True)
        return super().changelist_view(request, {"engine_ids": latest[:SUGGESTED_ENGINES]})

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
        if match.fault:
            return format_html('<span class="alarm">{} ({})</span>', words or "fault", match.fault)
        return f"{words} (repeat)" if match.repeat else words

    def details(self, request: HttpRequest, row: Match) -> dict[str, Any]:
        record = GameRecord.objects.of(row)
        board = row.pool.spec.board
        chess = board == "chess" or not (row.pool.game or pgn_records.is_5d(record.pgn))
        live = row.status in Match.UNFINISHED
        current, steps = None, boards.steps(record.pgn) if chess and record.pgn else []
        if live and board == "chess":
            variant = (row.conditions or {}).get("variant", "")
            current = boards.diagram(row.position or row.opening or "startpos", variant)
        elif live and board == "text":
            current = boards.text_diagram(row.pool.game, row.position or row.opening)
        elif record.pgn and board == "text":
            steps = boards.text_steps(row.pool.game, record.pgn)
        moves = move_charts.Moves(
            record.metrics, steps if chess else [], chess=chess, result=row.result
        )
        return {
            "title": f"{row}: {row.white_label} vs {row.black_label}",
            "live": live,
            "record": record,
            "has_full_pgn": chess and bool(record.pgn) and not record.given_pgn,
            "replay_command": f"arena replay -- {_DEBUGGER} ENGINE < match-{row.pk}.input",
            "shown": {
                name: without_colours(getattr(record, name)[: boards.MAX_SHOWN_BYTES])
                for name in ("pgn", "log")
            },
            "sides": [_side(row, side) for side in SIDES],
            "steps": moves.steps_for_white() if chess else steps,
            "as_text": board == "text",
            "current": current,
            "multiverse": boards.multiverse(record.boards),
            "pieces": boards.piece_definitions(),
            "score_chart": moves.score_chart(),
            "time_chart": moves.time_chart(),
            "swing": moves.swing,
        }


def _side(match: Match, side: str) -> dict[str, Any]:
    """Return the template context that describes how one `side` of `match` was set up."""
    setup = match.side(side)
    options = (f"{name}={value}" for name, value in match.options(side))
    named = {"colour": side, "id": match.engine_id(side), "label": match.label(side)}
    return setup | named | {"options": "\n".join(options)}


def _download(_request: HttpRequest, match_id: str, part: str) -> StreamingHttpResponse:
    """Serve one `part` of a match's record as a file, such as its PGN or its log."""
    record = get_object_or_404(GameRecord, match=match_id)
    try:
        if part == "full-pgn":
            stored = (record.given_pgn, record.sheet, record.log)
            text = move_comments.pgn_of(*stored, move_comments.CHOICES)
        else:
            text = getattr(record, part)
    except NotFoundError as error:
        raise Http404(str(error)) from None
    return _attachment([text], f"match-{match_id}.{_SUFFIXES[part]}")


def _export(
    _admin: Any, _request: HttpRequest, chosen: QuerySet[Match], **choices: Any
) -> StreamingHttpResponse:
    """Serve the `chosen` matches as one PGN file. `choices` are passed to `exporting.export`."""
    texts = exporting.export(chosen, "pgn", **choices)  # type: ignore[arg-type]
    return _attachment(texts, "games.pgn")


def _attachment(chunks: Iterable[str], name: str) -> StreamingHttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return StreamingHttpResponse(chunks, content_type="text/plain; charset=utf-8", headers=headers)
