"""Serializers for gates, comparisons, and any experiment that has no module of its own here.

The `id` of each is its run's ID.
"""

from typing import Any

from rest_framework import serializers

from arena.api.serializers import base
from arena.api.serializers.base import OutputSerializer, example
from arena.api.serializers.fields import BoundsField, OptionsField, Worded
from arena.api.serializers.runs import PlaySerializer
from matches.experiments.requests import ExperimentRequest
from matches.experiments.strength_requests import CompareRequest, GateRequest
from matches.models import Run, Stage
from matches.rating.sprt import MODELS
from matches.selectors import machines, verdicts
from registry.inputs.fields import declared
from registry.services import git_hosts

GATE_VERDICTS = ["promoted", "rejected", "inconclusive"]
COMPARISON_VERDICTS = ["passed", "failed", "inconclusive"]


class ForfeitsSerializer(OutputSerializer):
    candidate = serializers.IntegerField()
    champion = serializers.IntegerField()


class SprtSerializer(OutputSerializer):
    elo0 = serializers.FloatField()
    elo1 = serializers.FloatField()
    model = serializers.ChoiceField(MODELS)
    alpha = serializers.FloatField()
    beta = serializers.FloatField()


class _ScoreSerializer(OutputSerializer):
    """The results and statistics of one stage. A test shows those of its latest stage."""

    forfeits = ForfeitsSerializer(help_text="For a test, in all of its stages.")
    games = serializers.IntegerField()
    wins = serializers.IntegerField()
    draws = serializers.IntegerField()
    losses = serializers.IntegerField()
    win_rate = serializers.FloatField(
        allow_null=True, help_text="Of the games that are not repeats."
    )
    pentanomial = serializers.ListField(child=serializers.IntegerField())
    llr = serializers.FloatField(allow_null=True)
    lower = serializers.FloatField(allow_null=True)
    upper = serializers.FloatField(allow_null=True)
    elo = serializers.FloatField(allow_null=True)
    los = serializers.FloatField(allow_null=True)
    ci95 = BoundsField(allow_null=True)
    nelo = serializers.FloatField(allow_null=True)
    nelo_ci95 = BoundsField(allow_null=True)
    repeats = serializers.IntegerField()
    max_games = serializers.IntegerField()
    threshold = serializers.FloatField(allow_null=True)
    sprt = SprtSerializer(allow_null=True)
    new_options = OptionsField(read_only=True)
    base_options = OptionsField(read_only=True)
    odds = serializers.FloatField(allow_null=True)


class StageSerializer(_ScoreSerializer):
    verdict = serializers.ChoiceField(Run.Verdict.choices, allow_null=True)
    conditions = base.StoredConditionsSerializer()

    def to_representation(self, instance: Stage) -> dict[str, Any]:
        own = {"verdict": instance.verdict, "conditions": instance.conditions}
        return super().to_representation({**instance.experiment.summary().figures, **own})


class MachineSerializer(OutputSerializer):
    host = serializers.CharField()
    games = serializers.IntegerField()
    score = serializers.FloatField(help_text="The candidate's.")
    forfeits = serializers.IntegerField(help_text="By both sides.")
    nps = serializers.IntegerField(allow_null=True, help_text="In a few of its latest games.")
    time_factor = serializers.FloatField(allow_null=True)
    outlier = serializers.CharField(allow_null=True, help_text="Why it stands out, if it does.")


# The base of the experiments' serializers. A field's source is `run`, `summary` (of the latest
# stage), a key of that summary's figures, or a key that `more` returns.
class OfRunSerializer(OutputSerializer):
    """An experiment's run, with its progress and results."""

    id = serializers.IntegerField(source="run.pk")
    status = serializers.ChoiceField(Run.Status.choices, source="run.status")
    message = Worded(source="run.notice", help_text="Why it has stopped, or waits.")
    note = serializers.CharField(source="run.description")
    notes = serializers.ListField(source="run.notes", child=Worded())
    priority = serializers.IntegerField(source="run.priority")
    run_id = serializers.IntegerField(source="run.pk", help_text="The same as `id`.")

    def more(self, run: Run) -> dict[str, Any]:
        """Return extra values for the fields to read, by name.

        This hook is called once for each `run` that is serialized. Its values override the
        summary's figures of the same name.
        """
        return {}

    def to_representation(self, instance: Run) -> dict[str, Any]:
        summary = instance.stage.experiment.summary()
        values = {**summary.figures, "run": instance, "summary": summary, **self.more(instance)}
        return super().to_representation(values)


# This serves any kind of experiment that has no serializer of its own.
class ExperimentSerializer(OfRunSerializer):
    """An experiment's run, with its verdict and the `figures` of its latest stage."""

    verdict = serializers.CharField(source="run.verdict", allow_null=True)
    reason = serializers.CharField(source="run.reason")
    games = serializers.IntegerField(source="run.stage.counted")
    max_games = serializers.IntegerField(source="run.stage.games")
    headline = serializers.CharField(source="summary.headline")
    figures = serializers.DictField(source="summary.figures")


class GateSerializer(OfRunSerializer, _ScoreSerializer):
    candidate = serializers.CharField(source="run.gate.new_id")
    champion = serializers.CharField(source="run.gate.base_id")
    candidate_title = serializers.CharField(help_text="With the branch or tag that was typed.")
    champion_title = serializers.CharField()
    subject = serializers.CharField(allow_null=True, help_text="Of the candidate's commit.")
    diff_url = serializers.CharField(allow_null=True)
    machines = MachineSerializer(
        many=True, allow_null=True, help_text="Of the latest stage. It is null in a list of tests."
    )
    verdict = serializers.ChoiceField(GATE_VERDICTS, source="run.verdict", allow_null=True)
    reason = serializers.CharField(source="run.reason")
    crowned = serializers.BooleanField(
        source="run.gate.crowned", help_text="It made the candidate the champion."
    )
    allow_forfeits = serializers.BooleanField(source="run.test.allow_forfeits")
    rating_run_id = serializers.IntegerField(
        source="run.gate.rating_run_id",
        allow_null=True,
        help_text="The run that rates a gate's winner with fresh games.",
    )
    elo_before = serializers.FloatField(source="run.gate.elo_before")
    elo_after = serializers.FloatField(source="run.gate.elo_after", allow_null=True)
    games_needed = serializers.IntegerField(allow_null=True, help_text="Likely, for this stage.")
    stage = serializers.IntegerField(help_text="The latest one, from 1.")
    stages = StageSerializer(source="run.test_stages", many=True)
    batch_id = serializers.IntegerField(allow_null=True, help_text="Null: a test has no batch.")

    def more(self, run: Run) -> dict[str, Any]:
        new, base = run.gate.new.build, run.gate.base.build
        is_listed = isinstance(self.root, serializers.ListSerializer)
        return {
            "candidate_title": run.test.titles[0],
            "champion_title": run.test.titles[1],
            "subject": new and new.subject,
            "diff_url": git_hosts.diff_url(new, base),
            "machines": None if is_listed else machines.of(run.stage),
            "forfeits": verdicts.forfeits(run),
            "games_needed": verdicts.games_needed(run),
            "stage": run.test_stages.index(run.stage) + 1,
        }


class ComparisonSerializer(GateSerializer):
    """A comparison of two engines. `candidate` is the new engine, and `champion` is the base."""

    verdict = serializers.ChoiceField(COMPARISON_VERDICTS, source="run.verdict", allow_null=True)


def for_request(cls: type[ExperimentRequest], **own_fields: Any) -> Any:
    """Return an input serializer class for the experiment request class `cls`.

    It has the request's declared fields and `own_fields`. If further stages may follow the first,
    it also has the list `then`.
    """
    noun, fields = cls.NOUN.title(), declared(cls)
    members: dict[str, Any] = {"declarations": fields, **own_fields}
    if cls.STAGE_FIELDS:
        about = "A further stage. What it leaves out is as in the stage before."
        of_stage = declared(cls.stage_request()).items()
        own = {name: field for name, field in of_stage if name in cls.STAGE_FIELDS}
        stage = type(
            f"{noun}StageSerializer", (PlaySerializer,), {"declarations": own, "__doc__": about}
        )
        members["then"] = serializers.ListField(child=stage(), required=False, max_length=100)
    return type(f"New{noun}Serializer", (PlaySerializer,), members)


NewGateSerializer = example(
    candidate="sf-weak", against="sf", sprt=[0, 5], conditions={"nodes": 1000}
)(for_request(GateRequest))

NewComparisonSerializer = example(
    new="sf-weak",
    base="sf",
    sprt=[0, 5],
    conditions={"tc": "8+0.08"},
    then=[{"conditions": {"tc": "40+0.4"}}],
)(for_request(CompareRequest))
