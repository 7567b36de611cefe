from functools import cached_property
from typing import Self

from django.db import models

from registry.errors import NotFoundError
from registry.formats import engine_input, scoresheet

from .compressed import CompressedTextField, LogField
from .match import Match


class GameRecordQuerySet(models.QuerySet["GameRecord"]):
    def brief(self) -> Self:
        """Leave out what only a match's own page and its downloads need."""
        return self.defer("log", "given_metrics", "boards")

    def of(self, match: Match) -> "GameRecord":
        """Return the match's record, or an empty one until the game is played."""
        return self.filter(match=match).first() or GameRecord(match=match)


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

    @property
    def input(self) -> str:
        """What the faulty engine was sent since it started. Raise NotFoundError without one."""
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
        """Give it another game's text, or none, and keep the metrics. The caller saves it."""
        self.given_metrics, self.sheet = self.metrics, ""
        self.pgn = self.given_pgn = text
