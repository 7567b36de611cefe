"""What gates, comparisons and tunings play for, which they keep beside their `Run`."""

from django.db import models

from registry.models import Engine

from .run import Run


class Gate(models.Model):
    """The two sides of a gate or a comparison, and the Elo and the title that a gate plays for."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="gate")
    candidate = models.ForeignKey(Engine, models.PROTECT, related_name="+")
    champion = models.ForeignKey(Engine, models.PROTECT, related_name="+")
    elo_before = models.FloatField()
    champion_elo = models.FloatField()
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
    """The engine that a tuning ends in."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="tuning")
    register = models.TextField(blank=True, help_text="The ID for the engine that it ends in.")
    registered = models.ForeignKey(Engine, models.SET_NULL, null=True, blank=True, related_name="+")

    def __str__(self) -> str:
        return f"Tuned engine of run {self.pk}"
