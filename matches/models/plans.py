"""What runs that play pairs among many engines keep beside their `Run`."""

from django.db import models

from .run import Run


class Plan(models.Model):
    engines = models.JSONField(default=list, blank=True, help_text="The IDs that were named.")
    slots = models.PositiveIntegerField(default=0, help_text="Games planned so far.")
    dropped = models.PositiveIntegerField(default=0, help_text="Of those, not to be played.")

    class Meta:
        abstract = True


class Tournament(Plan):
    """In a gauntlet, the run's focus is the first of the engines."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="tournament")
    gauntlet = models.BooleanField(default=False)
    rounds = models.PositiveIntegerField()

    def __str__(self) -> str:
        return f"Tournament of run {self.pk}"


class RatingPlan(Plan):
    """Without engines, the ratings of all that may play are wanted."""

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
