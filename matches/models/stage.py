"""The `Stage` model: one part of an experiment's run, with its stored settings and state."""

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
        """Reset these stages' experiments, so that the driver replays all results into them.

        No game is played again: the driver calls `tell` for each stored pair, from the first.
        Unlike `rewind_for`, this also resets closed stages, and experiments that set `ADAPTS`.
        """
        self.update(counted=0, state={}, trace=[])

    def rewind_for(self, changed: Iterable["Match"]) -> None:
        """Rewind the open stages of the `changed` matches, whose results or repeats changed.

        A stage whose experiment sets `ADAPTS`, such as a tuning, is never rewound.
        """
        if ids := {match.stage_id for match in changed if match.stage_id}:
            adaptive = [name for name, cls in experiments.methods().items() if cls.ADAPTS]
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
        """The subclass of `Experiment` that `method` names."""
        return experiments.methods()[self.method]

    @cached_property
    def experiment(self) -> Experiment:
        """The stage's experiment, restored from `settings` and `state`.

        Changes to its state are stored by `save_progress`.
        """
        stored = {**self.settings, "games": self.games, "state": self.state}
        if not self.state:
            del stored["state"]
        return self.experiment_class.restored(stored)

    @property
    def is_open(self) -> bool:
        return self.status == self.Status.OPEN

    @property
    def verdict(self) -> str:
        """The stage's verdict, or an empty string if it has none yet.

        The current stage has its run's verdict. That stays empty if the stage only measures. Every
        earlier stage has passed.
        """
        if self.number == self.run.stage.number:
            return self.run.verdict
        return "" if self.status == self.Status.QUEUED else Run.Verdict.PASSED

    @property
    def outcome(self) -> str:
        """The stage's verdict as it is shown to users. See `Run.outcome`."""
        return self.run.outcome if self.verdict == self.run.verdict else self.verdict

    @property
    def points(self) -> list[list[float]]:
        """The data for the stage's chart, from its start to its latest counted game.

        Each row is a number of games, followed by the values of `Experiment.point` at that time.
        """
        start = self.experiment_class.restored({**self.settings, "games": self.games})
        rows = [[0, *start.point()], *self.trace]
        earlier = {row[0]: row for row in rows if row[0] < self.counted}
        return [*earlier.values(), [self.counted, *self.experiment.point()]]

    def save_progress(self) -> None:
        """Save the experiment's state, `slots`, `counted`, and `trace` if it was loaded."""
        self.state = asdict(self.experiment.state)
        # `trace` is deferred, and the driver loads it only to add a point.
        trace = ["trace"] if "trace" in vars(self) else []
        self.save(update_fields=["state", "slots", "counted", *trace])
