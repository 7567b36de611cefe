from dataclasses import asdict
from fractions import Fraction

from django.db import models

from matches.rating import gate, sprt
from registry.models import Engine

from .batch import Batch
from .numbered import NumberedQuerySet
from .run import Run


class Gate(models.Model):
    """A candidate's match for the title."""

    class Verdict(models.TextChoices):
        PROMOTED = gate.PROMOTED
        REJECTED = gate.REJECTED
        INCONCLUSIVE = gate.INCONCLUSIVE

    run = models.OneToOneField(Run, models.PROTECT, related_name="gate")
    batch = models.OneToOneField(Batch, models.PROTECT, related_name="gate")
    candidate = models.ForeignKey(Engine, models.PROTECT, related_name="+")
    champion = models.ForeignKey(Engine, models.PROTECT, related_name="+")

    games = models.PositiveIntegerField(help_text="The most it plays.")
    threshold = models.TextField(help_text="An exact fraction.")
    stop_early = models.BooleanField(default=False)
    test = models.JSONField(null=True, blank=True, help_text="The SPRT's bounds, if it is one.")

    slots = models.PositiveIntegerField(default=0, help_text="Games scheduled so far.")
    counted = models.JSONField(default=dict, help_text="The score up to the first missing game.")
    trace = models.JSONField(default=list, blank=True, help_text="[games, LLR] along the way.")

    elo_before = models.FloatField()
    champion_elo = models.FloatField()
    elo_after = models.FloatField(null=True, blank=True)
    verdict = models.CharField(max_length=12, choices=Verdict, blank=True)
    reason = models.TextField(blank=True)
    for_title = models.BooleanField(
        default=False, help_text="At its start the opponent had held the title, or nobody had."
    )
    crowned = models.BooleanField(default=False, help_text="It made the candidate the champion.")
    overtaken = models.BooleanField(
        default=False, help_text="It passed, but another engine had taken the title meanwhile."
    )

    objects = NumberedQuerySet.as_manager()

    class Meta:
        ordering = ("-id",)

    def __str__(self) -> str:
        return f"Gate {self.pk}"

    @property
    def rule(self) -> gate.Rule:
        if self.test:
            return gate.SprtRule(self.games, sprt=sprt.Sprt(**self.test))
        return gate.FixedRule(self.games, Fraction(self.threshold), self.stop_early)

    @rule.setter
    def rule(self, rule: gate.Rule) -> None:
        self.games, self.threshold, self.stop_early = (
            rule.games,
            str(rule.threshold),
            rule.stop_early,
        )
        self.test = asdict(rule.sprt) if rule.sprt else None

    @property
    def score(self) -> gate.Score:
        return gate.Score(**self.counted)

    @score.setter
    def score(self, score: gate.Score) -> None:
        self.counted = asdict(score)

    @property
    def estimate(self) -> sprt.Estimate | None:
        pairs = self.score.pentanomial
        return sprt.estimate(pairs) if any(pairs) else None

    def describe_rule(self) -> str:
        return self.rule.describe()
