"""The extra rows that tournaments and rating runs have besides their `Run`."""

from django.db import models

from .run import Run


class Plan(models.Model):
    """The abstract base for a run that plans pairs of games among many engines."""

    engines = models.JSONField(default=list, blank=True, help_text="The IDs that were named.")
    slots = models.PositiveIntegerField(default=0, help_text="Games planned so far.")
    dropped = models.PositiveIntegerField(default=0, help_text="Of those, not to be played.")

    class Meta:
        abstract = True


class Tournament(Plan):
    """The settings of a round robin or a gauntlet.

    In a gauntlet, the first of `engines` is the run's `focus`, and plays all the others.
    """

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="tournament")
    gauntlet = models.BooleanField(default=False)
    rounds = models.PositiveIntegerField()

    def __str__(self) -> str:
        return f"Tournament of run {self.pk}"


class RatingPlan(Plan):
    """The target and the progress of a rating run, which plays to make fitted ratings precise.

    `engines` are those whose ratings are wanted. If it is empty, all engines that may play are.
    """

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="rating_plan")
    max_games = models.PositiveIntegerField(null=True, blank=True)
    error = models.FloatField(null=True, blank=True, help_text="The 95% error that is enough.")
    queue = models.JSONField(default=list, blank=True, help_text="Pairs chosen at the last fit.")
    seen = models.JSONField(
        default=list, blank=True, help_text="The engines that were wanted at any of its fits."
    )
    worst = models.TextField(blank=True, help_text="The least sure of the wanted engines.")
    worst_error = models.FloatField(null=True, blank=True)
    unreachable = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"Rating plan of run {self.pk}"
