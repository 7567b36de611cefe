from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from django.db import models

from matches.rating import forfeits, gate, sprt
from registry.conditions import search_limit
from registry.models import Engine
from registry.programs import controllers

from .batch import Batch
from .numbered import NumberedQuerySet
from .run import Run


@dataclass(frozen=True)
class Stage:
    """One of the tests that a candidate must pass in turn."""

    rule: gate.Rule
    conditions: dict[str, Any]
    alteration: dict[str, Any] = field(default_factory=dict)
    """What holds for it alone: `new_options`, `base_options` and `odds`. If it has these keys, its
    games are in no rating list."""
    book_id: int | None = None
    dealt: bool = False
    """As its batch is to have them, for one that is still to come."""
    score: gate.Score = field(default_factory=gate.Score)
    trace: list[list[float]] = field(default_factory=list)
    verdict: str = ""

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        made = {"rule": gate.rule_from(stored["rule"]), "score": gate.Score(**stored["score"])}
        return cls(**{**stored, **made})

    def stored(self) -> dict[str, Any]:
        return asdict(self) | {"rule": self.rule.stored()}

    @property
    def forfeits(self) -> Counter[str]:
        score = self.score
        return Counter(candidate=score.candidate_forfeits, champion=score.champion_forfeits)

    @property
    def estimate(self) -> sprt.Estimate | None:
        pairs = self.score.pentanomial
        return sprt.estimate(pairs) if any(pairs) else None

    @property
    def normalized(self) -> sprt.Estimate | None:
        pairs = self.score.pentanomial
        return sprt.normalized_estimate(pairs) if any(pairs) else None


class GateQuerySet(NumberedQuerySet["Gate"]):
    def of_its_kind(self) -> Self:
        """Gates and comparisons share a table. With its run, so that both are of one moment."""
        return self.filter(run__kind=self.model.RUN_KIND).select_related("run")


class Gate(models.Model):
    """A candidate's match for the title. Its rule, score and batch are its latest stage's."""

    class Verdict(models.TextChoices):
        PROMOTED = "promoted"
        REJECTED = "rejected"
        INCONCLUSIVE = gate.INCONCLUSIVE
        PASSED = gate.PASSED
        FAILED = gate.FAILED

    VERDICTS: tuple[Verdict, ...] = (Verdict.PROMOTED, Verdict.REJECTED, Verdict.INCONCLUSIVE)
    """Its words for passing, for failing, and for neither."""
    DECIDED = (Verdict.PROMOTED, Verdict.REJECTED)
    RUN_KIND = Run.Kind.GATE

    run = models.OneToOneField(Run, models.PROTECT, related_name="gate")
    batch = models.OneToOneField(Batch, models.PROTECT, related_name="gate")
    candidate = models.ForeignKey(Engine, models.PROTECT, related_name="+")
    champion = models.ForeignKey(Engine, models.PROTECT, related_name="+")

    games = models.PositiveIntegerField(help_text="The most it plays.")
    threshold = models.TextField(
        blank=True, help_text="An exact fraction; empty for a plain count."
    )
    stop_early = models.BooleanField(default=False)
    test = models.JSONField(null=True, blank=True, help_text="The SPRT's bounds, if it is one.")

    allow_forfeits = models.BooleanField(
        default=False, help_text="Its verdict stands however many games were forfeited."
    )
    rating_games = models.BooleanField(
        default=False, help_text="If it passes, fresh games rate the candidate."
    )
    rating_run = models.OneToOneField(
        Run, models.SET_NULL, null=True, blank=True, related_name="follows_gate"
    )

    slots = models.PositiveIntegerField(default=0, help_text="Games scheduled so far.")
    counted = models.JSONField(default=dict, help_text="The score up to the first missing game.")
    trace = models.JSONField(default=list, blank=True, help_text="[games, LLR] along the way.")

    alteration = models.JSONField(default=dict, blank=True)
    earlier_batches = models.JSONField(
        default=list, blank=True, help_text="Those of this stage, from before it was extended."
    )
    asked_games = models.JSONField(
        default=list, blank=True, help_text="Each stage's most games, from before any extension."
    )
    passed_stages = models.JSONField(default=list, blank=True)
    next_stages = models.JSONField(default=list, blank=True)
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

    asked_before = False
    """Set on a gate that is given in answer to a request for the same one. It is not stored."""

    objects = GateQuerySet.as_manager()

    class Meta:
        ordering = ("-id",)

    def __str__(self) -> str:
        return f"Gate {self.pk}"

    @property
    def rule(self) -> gate.Rule:
        return gate.rule_from(vars(self))

    @property
    def is_aborted(self) -> bool:
        return self.run.status == Run.Status.ABORTED

    @property
    def score(self) -> gate.Score:
        """The latest stage's score. An aborted test has none, as its results were discarded."""
        return gate.Score() if self.is_aborted else gate.Score(**self.counted)

    @score.setter
    def score(self, score: gate.Score) -> None:
        self.counted = asdict(score)

    @property
    def stage(self) -> Stage:
        played: dict[str, Any] = {"score": self.score, "trace": self.trace, "verdict": self.verdict}
        return Stage(self.rule, self.run.conditions, self.alteration, **played)

    @property
    def stages(self) -> list[Stage]:
        passed, coming = (map(Stage.from_stored, s) for s in (self.passed_stages, self.next_stages))
        return [*passed, self.stage, *coming]

    @property
    def games_as_asked(self) -> list[int]:
        """The most games of each stage when the test was started."""
        return self.asked_games or [stage.rule.games for stage in self.stages]

    @property
    def stage_number(self) -> int:
        return len(self.passed_stages) + 1

    @property
    def names(self) -> tuple[str, str]:
        """The names of the new side and of its opponent, which differ even for one engine."""
        if self.candidate_id == self.champion_id:
            return f"{self.candidate_id} (new)", f"{self.champion_id} (base)"
        return self.candidate_id, self.champion_id

    @property
    def outcome(self) -> str:
        """The verdict as people are told it. Only a gate that won the title is "promoted"."""
        if self.verdict == self.Verdict.PROMOTED and not self.crowned:
            return "overtaken" if self.overtaken else gate.PASSED
        return self.verdict

    @property
    def forfeits(self) -> Counter[str]:
        """Each side's forfeits in all stages."""
        return sum((stage.forfeits for stage in self.stages), Counter())

    @property
    def doubt(self) -> str:
        """Why forfeits spoil the verdict that the latest stage has reached. Empty if they don't."""
        if self.allow_forfeits:
            return ""
        scores = [stage.score for stage in self.stages[: self.stage_number]]
        return forfeits.doubt(self.rule, scores, self.names)

    def played_limit(self, stage: Stage) -> dict[str, Any]:
        """Return the stage's search limit, or nothing if neither engine is held to it."""
        have_their_own = self.candidate.limit and self.champion.limit
        if have_their_own or controllers.takes_no_limit(self.run.pool):
            return {}
        return search_limit(stage.conditions)

    @property
    def batch_ids(self) -> list[int]:
        """Where this stage's games are."""
        return [*self.earlier_batches, self.batch_id]

    @property
    def estimate(self) -> sprt.Estimate | None:
        return self.stage.estimate

    @property
    def normalized(self) -> sprt.Estimate | None:
        return self.stage.normalized

    @property
    def games_needed(self) -> int | None:
        """How many more its stage is likely to take; None once it is over."""
        return None if self.run.status in Run.OVER else self.rule.games_needed(self.score)

    def begin(self, stage: Stage) -> None:
        """The caller gives it a batch, and saves it and its run."""
        for name, value in stage.rule.stored().items():
            setattr(self, name, value)
        self.alteration, self.counted, self.trace = stage.alteration, {}, []
        self.slots, self.earlier_batches = 0, []
        self.run.conditions, self.run.games = stage.conditions, self.run.booked + self.games

    def describe_rule(self) -> str:
        return self.rule.describe()


class Comparison(Gate):
    """A gate's pairs and rules, with no title and no Elo at stake."""

    VERDICTS = (Gate.Verdict.PASSED, Gate.Verdict.FAILED, Gate.Verdict.INCONCLUSIVE)
    RUN_KIND = Run.Kind.COMPARE

    class Meta:
        proxy = True

    def __str__(self) -> str:
        return f"Comparison {self.pk}"
