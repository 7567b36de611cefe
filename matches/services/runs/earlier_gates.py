"""Finds the gate that a request asks for a second time, as a restarted training script does."""

from collections.abc import Sequence
from dataclasses import replace

from django.db.models import Q

from matches.models import Gate, Match, Run, Stage
from matches.services.runs.gate_requests import GateRequest
from registry.models import Engine

_RUNNING_OR_DECIDED = Q(run__status__in=Run.UNFINISHED) | Q(verdict__in=Gate.DECIDED)


def find(
    request: GateRequest, candidate: Engine, opponent: Engine, stages: Sequence[Stage]
) -> Gate | None:
    """Return the latest running or decided gate with the same sides, rules and conditions.

    A request that names no opponent is for the title. It also finds the candidate's gate against
    an earlier champion, if the title has since been won by the candidate or by a later engine.
    A gate with excluded games is no answer, because its score still counts them.
    """
    # An engine that learns is another player than it was in its last gate.
    if request.again or candidate.learns or opponent.learns:
        return None
    gates = Gate.objects.of_its_kind()
    same_sides = Q(champion=opponent)
    title_has_moved_on = (
        not request.against
        and opponent.created_at >= candidate.created_at
        and gates.filter(candidate=opponent, crowned=True).exists()
    )
    if title_has_moved_on:
        same_sides |= Q(crowned=True) | Q(for_title=True, verdict=Gate.Verdict.REJECTED)
    earlier = gates.filter(
        _RUNNING_OR_DECIDED, same_sides, candidate=candidate, allow_forfeits=request.allow_forfeits
    )
    if opponent.pool.champion_id in (None, opponent.pk):
        # The title is at stake now, so a pass that did not win it is no answer.
        earlier = earlier.exclude(champion=opponent, verdict=Gate.Verdict.PROMOTED, crowned=False)
    same = (gate for gate in earlier if _has_stages(gate, stages))
    excluded = Match.objects.filter(exclusion__gt="")
    return next((gate for gate in same if not excluded.filter(batch__run=gate.run).exists()), None)


def has_verdict(candidate: Engine) -> bool:
    """Return whether any gate has passed or rejected this candidate."""
    return Gate.objects.filter(candidate=candidate, verdict__in=Gate.DECIDED).exists()


def _has_stages(gate: Gate, asked: Sequence[Stage]) -> bool:
    if len(gate.stages) != len(asked):
        return False
    for own, games, wanted in zip(gate.stages, gate.games_as_asked, asked, strict=True):
        # A gate that release 0.2 extended has no record of the games that it was asked for.
        is_unknown = gate.earlier_batches and not gate.asked_games and games > wanted.rule.games
        rule = replace(own.rule, games=wanted.rule.games if is_unknown else games)
        if (rule, own.conditions) != (wanted.rule, wanted.conditions):
            return False
    return True
