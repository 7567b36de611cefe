from functools import cached_property
from typing import Self

from django.db import models

from registry.formats import scoresheet

from .compressed import CompressedTextField, LogField
from .match import Match


class GameRecordQuerySet(models.QuerySet["GameRecord"]):
    def brief(self) -> Self:
        """Leave out what only a match's own page and its downloads need."""
        return self.defer("log", "given_metrics", "boards")


class GameRecord(models.Model):
    """What a finished game left behind. Within a pool, IDs follow the order of finishing.

    Read `pgn` and `metrics`. The arena's own referee leaves a scoresheet to make them from.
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
        """The game in its own notation."""
        return scoresheet.pgn_of(self.given_pgn, self.sheet)

    @property
    def metrics(self) -> str:
        """CSV with a row for each move that was asked for."""
        return scoresheet.loads(self.sheet).csv() if self.sheet else self.given_metrics

    def replace_pgn(self, text: str) -> None:
        """Give it another game's text, or none, and keep the metrics. The caller saves it."""
        self.given_metrics, self.sheet = self.metrics, ""
        self.pgn = self.given_pgn = text
