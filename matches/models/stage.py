from collections.abc import Iterable
from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING

from django.db import models

from matches import experiments
from matches.experiments.base import Experiment
from registry.models import Pool

from .group import Group
from .numbered import NumberedQuerySet
from .run import Run

if TYPE_CHECKING:
    from .match import Match


class StageQuerySet(NumberedQuerySet["Stage"]):
    def open(self) -> "StageQuerySet":
        return self.filter(status=Stage.Status.OPEN)

    def rewind(self) -> None:
        """Have these stages' experiments told all their pairs again, from the first."""
        self.update(counted=0, state={}, trace=[])

    def rewind_for(self, changed: Iterable["Match"]) -> None:
        """Rewind the open stages of these matches, whose results or repeats have changed."""
        if ids := {match.stage_id for match in changed if match.stage_id}:
            adaptive = [name for name, one in experiments.methods().items() if one.ADAPTS]
            self.open().filter(pk__in=ids).exclude(method__in=adaptive).rewind()


class Stage(Group):
    """A part of a run that plays one experiment under one set of conditions.

    Slots 2n and 2n + 1 hold the games of pair n: one opening, played with both colours.
    """

    pool = models.ForeignKey(Pool, models.PROTECT, related_name="stages")
    run = models.ForeignKey(Run, models.CASCADE, db_index=False)
    number = models.PositiveSmallIntegerField(help_text="Its place in the run, from 1.")
    conditions = models.JSONField()
    engines = models.JSONField(help_text="The IDs of the engines that play in it.")

    method = models.CharField(max_length=20, help_text="Names the experiment's class.")
    settings = models.JSONField()
    state = models.JSONField(default=dict, blank=True, help_text="Empty before the first pair.")
    trace = models.JSONField(
        default=list, blank=True, help_text="The games and the experiment's point, now and then."
    )
    games = models.PositiveIntegerField(help_text="The most that it plays.")
    asked_games = models.PositiveIntegerField(
        null=True, blank=True, help_text="`games` before any extension. Empty if that is unknown."
    )
    slots = models.PositiveIntegerField(default=0, help_text="Games scheduled so far.")
    counted = models.PositiveIntegerField(default=0, help_text="Games told to the experiment.")
    in_fit = models.BooleanField(
        default=False, help_text="It has ended without a pass, so the fit may use its games."
    )
    last_final_match = models.BigIntegerField(
        default=0, help_text="Its matches up to this ID were played before it was extended."
    )

    objects = StageQuerySet.as_manager()

    class Meta:
        ordering = ("run_id", "number")
        constraints = (
            models.UniqueConstraint(name="one_stage_per_number", fields=("run", "number")),
            models.UniqueConstraint(
                name="one_open_stage", fields=("run",), condition=models.Q(status="open")
            ),
        )

    def __str__(self) -> str:
        return f"Stage {self.number} of run {self.run_id}"

    @property
    def experiment_class(self) -> type[Experiment]:
        return experiments.methods()[self.method]

    @cached_property
    def experiment(self) -> Experiment:
        stored = {**self.settings, "games": self.games, "state": self.state}
        if not self.state:
            del stored["state"]
        return self.experiment_class.restored(stored)

    @property
    def is_open(self) -> bool:
        return self.status == self.Status.OPEN

    @property
    def verdict(self) -> str:
        """Its run's verdict if it is the latest stage to begin. Any earlier stage has passed."""
        if self.number == self.run.stage.number:
            return self.run.verdict
        return "" if self.status == self.Status.QUEUED else Run.Verdict.PASSED

    @property
    def outcome(self) -> str:
        """Its verdict as people are told it."""
        return self.run.outcome if self.verdict == self.run.verdict else self.verdict

    @property
    def points(self) -> list[list[float]]:
        """The games and the experiment's point, from its start up to now."""
        start = self.experiment_class.restored({**self.settings, "games": self.games})
        rows = [[0, *start.point()], *self.trace]
        earlier = {row[0]: row for row in rows if row[0] < self.counted}
        return [*earlier.values(), [self.counted, *self.experiment.point()]]

    def save_progress(self) -> None:
        self.state = asdict(self.experiment.state)
        # The trace is read from the database only when it gets a point.
        trace = ["trace"] if "trace" in vars(self) else []
        self.save(update_fields=["state", "slots", "counted", *trace])
