"""Gives a stage its games, and reads their results. Whoever writes holds the pool's lock."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from itertools import groupby
from typing import Any

from django.db.models import Min, QuerySet

from matches.experiments.base import GameResult, Pairing, PairResult, Player
from matches.experiments.screen import Patched, Screen
from matches.experiments.strength import StrengthTest
from matches.models import Match, Merge, Stage, bulk
from matches.models.match import WHITE_SCORE, MatchQuerySet, has_scheduled
from matches.services.ledger import closing, openings, tallies
from matches.services.ledger.matchmaking import Pair
from matches.services.runs import slots
from registry.conditions import scaled
from registry.games.outcomes import OUT_OF_TIME
from registry.inputs.options import changed_options
from registry.inputs.text import count
from registry.models import Engine
from registry.models.compiled import compiled, matching
from registry.programs import commandline

FIXED_PAIRS_AHEAD = 200
USUAL_SPRT_PAIRS = 500
SLOTS_READ_AT_ONCE = 800
# If an experiment's pairs depend on its results, chunks make it schedule ahead of those results
# by no more than this part of the games that it has counted.
ADAPTIVE_LEAD = 0.05


def engines(stage: Stage) -> dict[str, Engine]:
    """Return the stage's engines by ID, as they are registered now."""
    return Engine.objects.in_bulk(stage.engines)


def sides(stage: Stage, pairing: Pairing, registered: Mapping[str, Engine]) -> Pair:
    """Return the engines as they play in this pair. They are copies, which are never saved."""

    def as_it_plays(player: Player) -> Engine:
        engine = copy(registered[player.engine])
        engine.options = [list(one) for one in changed_options(engine.options, player.options)]
        if player.odds:
            engine.limit = scaled(engine.limit_under(stage.conditions), player.odds)
        return engine

    return as_it_plays(pairing[0]), as_it_plays(pairing[1])


def begin(stage: Stage) -> None:
    """Open a stage, and schedule its next pairs."""
    run, stage.status = stage.run, Stage.Status.OPEN
    run.refresh_from_db(fields=["scheduled"])
    run.conditions, run.games = stage.conditions, run.scheduled + stage.games - stage.slots
    run.save(update_fields=["conditions", "games"])
    stage.settings = stage.experiment.stored()
    stage.save()
    schedule_pairs(stage, engines(stage))
    stage.save_progress()


def games_on_demand(stage: Stage) -> int:
    """Return how many games the stage would schedule at once for workers that ask for many."""
    left = stage.games - stage.slots
    if not stage.experiment_class.ADAPTS:
        return left
    return min(left, max(int((1 + ADAPTIVE_LEAD) * stage.counted) - stage.slots, 0))


def pairs_ahead(stage: Stage, wanted: int = 0) -> int:
    """Return how many pairs to schedule next, if a worker would like `wanted` games.

    A fixed test that is played by hand gets all its pairs.
    """
    left, fewest = (stage.games - stage.slots) // 2, stage.experiment_class.PAIRS_AHEAD
    if fewest is None and stage.run.manual:
        return left
    asked_for = (min(wanted, games_on_demand(stage)) + 1) // 2
    return min(left, max(stage.run.batch_size, fewest or FIXED_PAIRS_AHEAD, asked_for))


def wants_pairs(stage: Stage, wanted: int) -> bool:
    run = stage.run
    if not run.is_active or not (pairs := pairs_ahead(stage)):
        return False
    # Each worker has the second game of its pair waiting, which is not for the others.
    usual = pairs if run.manual else max(pairs, 2 * run.batch_size)
    return not has_scheduled(run.pk, max(usual, min(wanted, games_on_demand(stage))))


def schedule_pairs(stage: Stage, registered: Mapping[str, Engine], wanted: int = 0) -> None:
    """Ask the experiment for its next pairs, and schedule them. The caller saves the stage."""
    pairings: list[Pairing] = []
    merges = merges_of(stage.run_id) if stage.method == Screen.METHOD else {}
    for number in range(stage.slots // 2, stage.slots // 2 + pairs_ahead(stage, wanted)):
        if not (pairing := stage.experiment.ask(number)) or lacking_merges(pairing, merges):
            break
        pairings.append(pairing)
    matches = slots.draft_pairs([sides(stage, pairing, registered) for pairing in pairings])
    for index, match in enumerate(matches):
        pairing, match.slot = pairings[index // 2], stage.slots + index
        if any(player.role for player in pairing):
            match.altered = True
            for side, player in zip(slots.colours(match.slot), pairing, strict=True):
                match.setup[side]["role"] = player.role
                if player.tuned:
                    match.setup[side]["tuned"] = player.tuned
                if isinstance(player, Patched) and (player.patches or player.merge):
                    match.setup[side]["patches"] = player.patches
                    match.setup[side]["build"] = merges.get(player.merge)
    stage.pool = stage.run.pool
    if stage.has_openings and matches:
        openings.deal(stage, matches)
    _add(stage, matches)
    stage.slots += len(matches)
    if isinstance(stage.experiment, StrengthTest | Screen):
        _note_small_book(stage, registered)


def merges_of(run_id: int) -> dict[str, int]:
    """Return the ID of the build of each merge that a screen has made, by the merge's key."""
    return {merge.key: merge.build_id for merge in matching(Merge, run=run_id)}


def lacking_merges(pairing: Pairing, merges: Mapping[str, int]) -> list[Patched]:
    """Return the players whose commits have yet to be merged."""
    patched = (player for player in pairing if isinstance(player, Patched))
    return [player for player in patched if player.merge and player.merge not in merges]


def withdraw(stage: Stage, reason: str) -> None:
    """Take back the pairs that have not been told, so that others can be asked for in their place.

    Those of their games that have a result stay in the run, and count for nothing.
    """
    untold = Match.objects.filter(stage=stage.pk, slot__gte=stage.counted)
    closing.take_out(untold.unfinished().locked(), reason)
    untold.update(slot=None)
    stage.slots = stage.counted


@compiled
def emptied(run_id: int, stage_id: int) -> QuerySet[Match, int]:
    """Return the IDs of a stage's void and aborted games that still have their slots."""
    gone = Match.objects.filter(run=run_id, status__in=Match.TAKEN_OUT).exclude(slot=None)
    return gone.filter(bulk.unindexed("stage", stage_id)).values_list("pk", flat=True)


def gone(stage: Stage) -> list[Match]:
    """Return the stage's void and aborted games that still have their slots, locked."""
    games, ids = Match.objects.select_related("white", "black"), emptied(stage.run_id, stage.pk)
    return [old for some in bulk.in_parts(games, "pk", sorted(ids)) for old in some.locked()]


def refill(stage: Stage, games: Sequence[Match]) -> list[Match]:
    """Schedule void and aborted games again. Return those that were a slot's third void."""
    if games:
        _add(stage, slots.replays(games))
    return [old for old in games if slots.is_last_void(old)]


def _add(stage: Stage, matches: list[Match]) -> None:
    for match in matches:
        match.pool_id, match.run_id, match.stage = stage.pool_id, stage.run_id, stage
        match.kind = Match.Kind.UNRATED if match.altered else Match.Kind.FITTED
        match.ordinal = (match.slot or 0) + 1
    Match.objects.bulk_create(matches, batch_size=1000)
    tallies.add(matches)


def next_pair_is_complete(stage: Stage) -> bool:
    return _valid_in(stage, stage.counted, 2).count() == 2


def _valid_in(stage: Stage, first_slot: int, slots: int) -> MatchQuerySet:
    games = Match.objects.filter(stage=stage.pk, slot__range=(first_slot, first_slot + slots - 1))
    return games.completed()


def _results_in(stage: Stage, first_slot: int) -> list[tuple[Any, ...]]:
    """Return the slot, result, fault and termination of the valid games up to the first gap.

    A fifth column says whether the game repeats one in an earlier slot of the stage.
    """
    games = _valid_in(stage, first_slot, SLOTS_READ_AT_ONCE).order_by("slot")
    found = games.values_list("slot", "result", "fault", "termination", "fingerprint")
    rows: list[Any] = [row for slot, row in enumerate(found, first_slot) if row[0] == slot]
    twins = Match.objects.completed().filter(fingerprint__in={row[-1] for row in rows})
    own = twins.filter(bulk.unindexed("stage", stage.pk))
    firsts: dict[Any, Any] = dict(own.values_list("fingerprint").annotate(Min("slot")))
    return [(*row[:-1], firsts.get(row[-1], row[0]) < row[0]) for row in rows]


def untold_pairs(stage: Stage, first_slot: int | None = None) -> Iterator[PairResult]:
    """Yield the results of the complete pairs after the counted ones, up to the first gap."""
    slot = stage.counted if first_slot is None else first_slot
    while rows := _results_in(stage, slot):
        for first, second in zip(rows[::2], rows[1::2], strict=False):
            yield _result(*first), _result(*second)
        if len(rows) < SLOTS_READ_AT_ONCE:
            return
        slot += len(rows)


def _result(slot: int, result: str, fault: str, termination: str, repeat: bool) -> GameResult:
    first, second = slots.colours(slot)
    for_white = int(2 * WHITE_SCORE[result])
    return GameResult(
        half_points=2 - for_white if slot % 2 else for_white,
        repeat=bool(repeat),
        first_forfeited=fault == first,
        second_forfeited=fault == second,
        on_time=termination in OUT_OF_TIME,
    )


def close_gaps(stage: Stage) -> list[int]:
    """Move the complete pairs behind a gap up, and return the numbers that they had.

    The other games there lose their slots. None of them may be unfinished.
    """
    behind = stage.matches.filter(slot__gte=stage.counted)
    games = behind.decided().order_by("slot")
    grouped = {n: list(two) for n, two in groupby(games, lambda match: (match.slot or 0) // 2)}
    pairs = {number: two for number, two in grouped.items() if len(two) == 2}
    moved = [match for two in pairs.values() for match in two]
    behind.update(slot=None)
    for slot, match in enumerate(moved, stage.counted):
        match.slot = slot
    bulk.update(moved, "slot")
    return list(pairs)


def _note_small_book(stage: Stage, registered: Mapping[str, Engine]) -> None:
    """Say so if openings will come twice. An SPRT is expected to need at least some pairs."""
    pairs, is_fixed = stage.games // 2, stage.experiment_class.PAIRS_AHEAD is None
    expected = pairs if is_fixed else min(pairs, max(stage.slots // 2, USUAL_SPRT_PAIRS))
    size = stage.book.size or 0 if stage.book else 1
    if not stage.has_openings or size >= expected:
        return
    spec, under = stage.pool.spec, stage.conditions
    is_drawn = bool(spec.rules) and spec.takes_seed(under) and not under.get("no_book")
    is_seeded = "seed" in commandline.placeholders(stage.pool.controller)
    varies = is_drawn or is_seeded or any(engine.takes_seed for engine in registered.values())
    if stage.book or not varies:
        stage.run.note(
            f"{count(size, 'opening')} must serve {'' if is_fixed else 'up to '}{pairs:,} pairs. "
            "Engines that play the same way twice will repeat their games, and repeats are not "
            "evidence. Use a larger book."
        )
