"""Read a tuning's results with their values, and replay the games that a value made void.

A bad value can keep an engine from starting, and playing that game again would only void it again.
So it is replayed with the start values on both sides. Once that replay has a result, the engine is
known to work, and the tuner counts the void game as a forfeit by the side at fault.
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


def uncounted_pairs(stage: Stage, first_slot: int) -> Iterator[PairResult]:
    """Yield the pairs' results from `first_slot` up to the first incomplete pair.

    Each game's result has the parameter values that its two sides played with.
    """
    results, slot = stages.uncounted_pairs(stage, first_slot), first_slot
    while pairs := list(islice(results, PAIRS_READ_AT_ONCE)):
        games = Match.objects.filter(stage=stage.pk, slot__range=(slot, slot + 2 * len(pairs) - 1))
        setups = dict(games.values_list("slot", "setup"))
        for first, second in pairs:
            yield _with_values(first, slot, setups), _with_values(second, slot + 1, setups)
            slot += 2


def complete_pairs(stage: Stage) -> Iterator[PairResult]:
    """Yield the results of all complete uncounted pairs, even those after an incomplete one."""
    played = stage.matches.completed().filter(slot__gte=stage.counted)
    found: set[Any] = set(played.values_list("slot", flat=True))
    firsts = {slot for slot in found if slot % 2 == 0 and slot + 1 in found}
    for slot in sorted(firsts):
        if slot - 2 not in firsts:
            yield from uncounted_pairs(stage, slot)


def _with_values(result: GameResult, slot: int, setups: Mapping[Any, Any]) -> GameResult:
    """Return `result` with both sides' values. `setups` has each game's `setup` by slot.

    For the replay of a game that its values voided, return that void game as a forfeit instead.
    """
    setup, colours = setups[slot], slots.colours(slot)
    if void_id := setup[colours[0]].get("replaces"):
        void = Match.objects.get(pk=void_id)
        setup, by_first = void.setup, void.fault == colours[0]
        result = GameResult(0 if by_first else 2, False, by_first, not by_first)
    first, second = (_values(setup[side]) for side in colours)
    return replace(result, values=(first, second))


def _values(side: Mapping[str, Any]) -> list[float]:
    """Return the tuned values in one side's setup, in the order of the parameters."""
    return [float(setting[1]) for setting in side["tuned"]]


def as_replayed(gone: Match, tuner: Tuner) -> Match:
    """Return the void or aborted game `gone` with the setup that its replay should have.

    If its values may have voided it, that is an unsaved copy with the start values on both sides.
    Any other game is returned as it is.
    """
    if not gone.is_void_by_its_values:
        return gone
    changes = {"role": START, "tuned": tuner.start_settings(), "replaces": gone.pk}
    replayed = copy(gone)
    replayed.setup = gone.setup | {side: gone.setup[side] | changes for side in SIDES}
    return replayed


def forfeited(games: MatchQuerySet) -> MatchQuerySet:
    """Filter a tuning's `games` down to forfeits, and replays of games that values made void."""
    return games.filter(~Q(fault="") | Q(slot_voids__gt=0, setup__white__role=START))


def example_of(stage: Stage, narrowing: Narrowing) -> Match | None:
    """Return a recent game whose side at fault had a value that `narrowing` excludes, if any."""
    for match in stage.matches.exclude(fault="").order_by("-pk")[:LATEST_FAULTS]:
        value = _values(match.setup[match.fault])[narrowing.parameter]
        if not narrowing.low <= value <= narrowing.high:
            return match
    return None
