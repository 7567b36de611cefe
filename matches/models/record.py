"""The `GameRecord` model: a played game's moves, metrics and log, kept apart from its `Match`."""

from functools import cached_property
from typing import Self

from django.db import models

from registry.errors import NotFoundError
from registry.formats import engine_input, scoresheet

from .compressed import CompressedTextField, LogField
from .match import Match


class GameRecordQuerySet(models.QuerySet["GameRecord"]):
    def brief(self) -> Self:
        """Defer the large fields that only a match's own page and its downloads need."""
        return self.defer("log", "given_metrics", "boards")

    def of(self, match: Match) -> "GameRecord":
        """Return the record of `match`, or an empty, unsaved one if it has none yet."""
        return self.filter(match=match).first() or GameRecord(match=match)


class GameRecord(models.Model):
    """The moves, metrics, log and diagnostics of a finished game.

    Read `pgn` and `metrics`, and not the `given_` fields: the arena's own referee stores a
    scoresheet, from which both are made. Within a pool, records get their IDs in the order in which
    the games finished.
    """

    match = models.OneToOneField(Match, models.CASCADE, related_name="record")
    sheet = CompressedTextField(null=True, blank=True, help_text="A `Scoresheet` as JSON.")  # type: ignore[misc]
    given_pgn = models.TextField(blank=True, db_column="pgn")
    given_metrics = CompressedTextField(default="", db_column="metrics")
    log = LogField(default="")
    diagnostics = models.JSONField(default=dict, blank=True)
    boards = models.JSONField(default=list, blank=True, help_text="A 5D game's final boards.")
    output_log = models.TextField(blank=True, help_text="The log's path, if it has a file.")
    metrics_csv = models.TextField(blank=True)

    objects = GameRecordQuerySet.as_manager()

    def __str__(self) -> str:
        return f"Record of match {self.match_id}"

    @cached_property
    def pgn(self) -> str:
        """The text of the game, as PGN or in the notation of whichever game was played."""
        return scoresheet.pgn_of(self.given_pgn, self.sheet)

    @property
    def metrics(self) -> str:
        """The search figures as CSV, with a row for each move that an engine was asked for."""
        return scoresheet.loads(self.sheet).csv() if self.sheet else self.given_metrics

    @property
    def input(self) -> str:
        """The text that the engine at fault was sent since it started.

        Raise NotFoundError if none is stored.
        """
        match = self.match
        if "input" in self.diagnostics:
            return engine_input.unpack(self.diagnostics["input"])
        if not match.result:
            raise NotFoundError(f"{match} is {match.status}, so it has no stored input.")
        if not match.fault:
            raise NotFoundError(f"{match} has no faulty engine, and only the input of one is kept.")
        raise NotFoundError(
            f"{match} has no stored input. Its faulty engine was never started, or the game was "
            "played by an earlier release or by a controller."
        )

    def replace_pgn(self, text: str) -> None:
        """Replace the game's text with `text`, which may be empty, and keep the metrics.

        This discards the scoresheet. The caller saves the record.
        """
        self.given_metrics, self.sheet = self.metrics, ""
        self.pgn = self.given_pgn = text
