"""Find the existing gate that a repeated request asks for, as from a restarted training script."""

from collections.abc import Sequence

from django.db.models import Q

from matches.experiments.strength_requests import GateRequest
from matches.models import Match, Run, Stage
from registry.models import Engine

_RUNNING_OR_DECIDED = Q(status__in=Run.UNFINISHED) | Q(verdict__in=Run.MOVES_ELO)
_RULE = ("sprt", "threshold", "stop_early", "allow_forfeits")
"""The settings of a stage that decide its verdict."""


def find(
    request: GateRequest, candidate: Engine, opponent: Engine, stages: Sequence[Stage]
) -> Run | None:
    """Return the latest unfinished or decided gate with the same sides, rules and conditions.

    Return None if there is none, if `request.again` is set, or if either engine learns as it plays.
    `stages` are the request's unsaved stages.

    A request that names no opponent is for the title. It also finds the candidate's gate against an
    earlier champion, if the title has since been won by the candidate or by a later engine. A gate
    with excluded games is never returned, because its score still counts them.
    """
    # An engine that learns has changed since its last gate.
    if request.again or candidate.learns or opponent.learns:
        return None
    gates = Run.objects.filter(kind=Run.Kind.GATE)
    same_sides = Q(gate__base=opponent)
    title_has_moved_on = (
        not request.against
        and opponent.created_at >= candidate.created_at
        and gates.filter(gate__new=opponent, gate__crowned=True).exists()
    )
    if title_has_moved_on:
        same_sides |= Q(gate__crowned=True) | Q(gate__for_title=True, verdict=Run.Verdict.REJECTED)
    earlier = gates.filter(_RUNNING_OR_DECIDED, same_sides, gate__new=candidate)
    if opponent.pool.champion_id in (None, opponent.pk):
        # This gate would be for the title, so an earlier pass that did not win it does not count.
        uncrowned = Q(gate__base=opponent, gate__crowned=False, verdict=Run.Verdict.PROMOTED)
        earlier = earlier.exclude(uncrowned)
    same = (run for run in earlier if len(run.stages) == len(stages))
    same = (run for run in same if all(map(_is_same, run.stages, stages)))
    excluded = Match.objects.filter(exclusion__gt="")
    return next((run for run in same if not excluded.filter(run=run).exists()), None)


def has_verdict(candidate: Engine) -> bool:
    """Return whether any gate has passed or rejected this candidate."""
    return Run.objects.filter(gate__new=candidate, verdict__in=Run.MOVES_ELO).exists()


def _is_same(own: Stage, wanted: Stage) -> bool:
    """Return whether the stored stage `own` has the games, rule and conditions of `wanted`."""
    # A gate that release 0.2 extended has no record of the games that it was asked for.
    has_games = own.asked_games == wanted.games if own.asked_games else own.games >= wanted.games
    same_rule = all(own.settings.get(name) == wanted.settings.get(name) for name in _RULE)
    # A gate's stored conditions also name the book that it was given by default.
    with_default_book = {"book": wanted.book_id} | wanted.conditions
    return has_games and same_rule and own.conditions in (wanted.conditions, with_default_book)
