"""The `SpeedTest` model: the engines, the lease and the measurements of a speed test's run."""

from typing import Self

from django.db import models
from django.db.models import Q

from matches.rating import speedup
from registry.inputs.text import count
from registry.models import Engine

from .run import Run


class SpeedTestQuerySet(models.QuerySet["SpeedTest"]):
    def involving(self, engine_id: str) -> Self:
        return self.filter(Q(new=engine_id) | Q(base=engine_id))


class SpeedTest(models.Model):
    """A comparison of two engines' speeds, for which one worker runs their benches alternately.

    A round is one bench of each engine. All rounds of a test are measured under one lease.
    """

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="speed_test")
    new = models.ForeignKey(Engine, models.PROTECT, related_name="+")
    base = models.ForeignKey(Engine, models.PROTECT, related_name="+")
    bench = models.TextField(blank=True, help_text="The arguments that were given, if any.")
    error = models.FloatField(help_text="The 95% error that is enough, in percent.")
    max_rounds = models.PositiveIntegerField()

    worker = models.TextField(blank=True, help_text="The worker that has measured the rounds.")
    lease = models.TextField(blank=True)
    lease_until = models.DateTimeField(null=True, blank=True)

    rounds = models.JSONField(
        default=list, blank=True, help_text="Each is the new and the base engine's speed."
    )
    seconds = models.FloatField(default=0, help_text="The most that the shorter bench has taken.")
    new_nodes = models.BigIntegerField(null=True, blank=True)
    base_nodes = models.BigIntegerField(null=True, blank=True)

    objects = SpeedTestQuerySet.as_manager()

    def __str__(self) -> str:
        return f"Speed of {self.new_id} against {self.base_id}"

    @property
    def estimate(self) -> speedup.Speedup | None:
        """The estimated speedup of the new engine over the base, with its error.

        None until there are enough rounds, for an aborted or broken run, and if an engine is
        `unvarying`.
        """
        if self.run.status in (Run.Status.ABORTED, Run.Status.FAILED) or self.unvarying:
            return None
        return speedup.estimate(self.rounds, self.seconds)

    @property
    def unvarying(self) -> str:
        """The ID of an engine that prints the same speed in every round, or an empty string.

        Such a speed is not a measurement.
        """
        if len(self.rounds) >= speedup.MIN_ROUNDS:
            for side, engine_id in enumerate((self.new_id, self.base_id)):
                if len({speeds[side] for speeds in self.rounds}) == 1:
                    return engine_id
        return ""

    @property
    def is_precise(self) -> bool:
        """Whether there is an estimate, and its error is at most the requested `error`."""
        found = self.estimate
        return bool(found and found.error <= self.error)

    @property
    def unreachable(self) -> bool:
        """Whether the test has used up its rounds without reaching the requested `error`."""
        return self.run.finished_by_itself and not self.is_precise

    @property
    def same_nodes(self) -> bool | None:
        """Whether both benches searched the same number of nodes.

        None if either printed no count.
        """
        if self.new_nodes is None or self.base_nodes is None:
            return None
        return self.new_nodes == self.base_nodes

    @property
    def verdict(self) -> str:
        """The result in words: "faster", "slower" or "no difference found".

        It is empty until the run has finished with an estimate.
        """
        if self.run.status != Run.Status.FINISHED or not (found := self.estimate):
            return ""
        if not found.differs:
            return "no difference found"
        return "faster" if found.fraction > 0 else "slower"

    @property
    def progress(self) -> str:
        """The number of rounds so far, in words such as "5 rounds"."""
        return count(len(self.rounds), "round")
