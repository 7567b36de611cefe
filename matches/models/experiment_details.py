"""The extra rows that gates, comparisons, tunings and screens have besides their `Run`."""

from django.db import models

from registry.models import Build, Engine

from .run import Run


class Gate(models.Model):
    """The new and the base engine of a gate or a comparison.

    For a gate, the row also records the candidate's change of Elo and whether it became champion. A
    screen or a tuning gets a row only when the test of its merge or its values begins.
    """

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="gate")
    new = models.ForeignKey(Engine, models.PROTECT, related_name="+")
    base = models.ForeignKey(Engine, models.PROTECT, related_name="+")
    elo_before = models.FloatField()
    base_elo = models.FloatField()
    elo_after = models.FloatField(null=True, blank=True)
    for_title = models.BooleanField(
        default=False, help_text="At its start the opponent had held the title, or nobody had."
    )
    crowned = models.BooleanField(default=False, help_text="It made the candidate the champion.")
    overtaken = models.BooleanField(
        default=False, help_text="It passed, but another engine had taken the title meanwhile."
    )
    rating_games = models.BooleanField(
        default=False, help_text="If it passes, fresh games rate the candidate."
    )
    rating_run = models.OneToOneField(
        Run, models.SET_NULL, null=True, blank=True, related_name="follows_gate"
    )

    def __str__(self) -> str:
        return f"Sides of run {self.pk}"


class Tuning(models.Model):
    """The new engine that a tuning registers with the tuned values when it ends."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="tuning")
    register = models.TextField(blank=True, help_text="The ID for the engine that it ends in.")
    registered = models.ForeignKey(Engine, models.SET_NULL, null=True, blank=True, related_name="+")

    def __str__(self) -> str:
        return f"Tuned engine of run {self.pk}"


class Merge(models.Model):
    """A source tree that a screen made by merging some of its commits into its base.

    It has a `Build`, but is not registered as an engine.
    """

    run = models.ForeignKey(Run, models.CASCADE, related_name="merges", db_index=False)
    key = models.TextField(help_text="Names the commits by their places among the patches.")
    build = models.ForeignKey(Build, models.PROTECT, related_name="merges")

    class Meta:
        constraints = (models.UniqueConstraint(name="one_merge_per_key", fields=("run", "key")),)

    def __str__(self) -> str:
        return f"Merge of {self.key} in run {self.run_id}"
