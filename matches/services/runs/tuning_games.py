"""The values that a tuning's games were played with, and the games that its values made void.

A value can keep an engine from starting, and playing that game again would only void it again. So
it is replayed with the start values on both sides. Once that replay has a result, the engine is
known to work, and the tuner is told that the side at fault forfeited the void game.
"""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import replace
from itertools import islice
from typing import Any

from django.db.models import Q

from matches.experiments.base import GameResult, PairResult
from matches.experiments.tuning import START, Tuner
from matches.experiments.tuning_failures import Narrowing
from matches.models import Match, Stage
from matches.models.match import MatchQuerySet
from matches.services.runs import slots, stages
from registry.games.outcomes import SIDES

PAIRS_READ_AT_ONCE = 100
LATEST_FAULTS = 100


def untold_pairs(stage: Stage, first_slot: int) -> Iterator[PairResult]:
    """Yield the results of the complete pairs from this slot up to a gap, with their values."""
    results, slot = stages.untold_pairs(stage, first_slot), first_slot
    while pairs := list(islice(results, PAIRS_READ_AT_ONCE)):
        games = Match.objects.filter(stage=stage.pk, slot__range=(slot, slot + 2 * len(pairs) - 1))
        setups = dict(games.values_list("slot", "setup"))
        for first, second in pairs:
            yield _with_values(first, slot, setups), _with_values(second, slot + 1, setups)
            slot += 2


def complete_pairs(stage: Stage) -> Iterator[PairResult]:
    """Yield the results of all complete pairs that are untold, also of those behind a gap."""
    played = stage.matches.completed().filter(slot__gte=stage.counted)
    found: set[Any] = set(played.values_list("slot", flat=True))
    firsts = {slot for slot in found if slot % 2 == 0 and slot + 1 in found}
    for slot in sorted(firsts):
        if slot - 2 not in firsts:
            yield from untold_pairs(stage, slot)


def _with_values(result: GameResult, slot: int, setups: Mapping[Any, Any]) -> GameResult:
    setup, colours = setups[slot], slots.colours(slot)
    if void_id := setup[colours[0]].get("replaces"):
        void = Match.objects.get(pk=void_id)
        setup, by_first = void.setup, void.fault == colours[0]
        result = GameResult(0 if by_first else 2, False, by_first, not by_first)
    first, second = (_values(setup[side]) for side in colours)
    return replace(result, values=(first, second))


def _values(side: Mapping[str, Any]) -> list[float]:
    return [float(setting[1]) for setting in side["tuned"]]


def as_replayed(gone: Match, tuner: Tuner) -> Match:
    """Return a void or aborted game as it is to be played again."""
    if not gone.is_void_by_its_values:
        return gone
    changes = {"role": START, "tuned": tuner.start_settings(), "replaces": gone.pk}
    replayed = copy(gone)
    replayed.setup = gone.setup | {side: gone.setup[side] | changes for side in SIDES}
    return replayed


def forfeited(games: MatchQuerySet) -> MatchQuerySet:
    """Return those of a tuning's games that are forfeits, or that stand in for a void game."""
    return games.filter(~Q(fault="") | Q(slot_voids__gt=0, setup__white__role=START))


def example_of(stage: Stage, narrowing: Narrowing) -> Match | None:
    """Return a recent game that a side lost or voided with a value outside the narrowed range."""
    for match in stage.matches.exclude(fault="").order_by("-pk")[:LATEST_FAULTS]:
        value = _values(match.setup[match.fault])[narrowing.parameter]
        if not narrowing.low <= value <= narrowing.high:
            return match
    return None
