"""Schedule the games of an experiment's stage, and read their results.

Each game of a stage has a slot, which is its number in the stage. Pair n has slots 2n and 2n + 1.
`stage.slots` is how many slots have been scheduled, and `stage.counted` is how many of them have
been passed to the experiment's `tell`. A gap is a slot that has no valid result yet.

The caller of any function that writes must hold the pool's lock.
"""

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
"""How many pairs a test of a fixed length schedules at once, at least, if it has that many left."""
USUAL_SPRT_PAIRS = 500
"""How many pairs an SPRT is assumed to need, when judging whether its book is too small."""
SLOTS_READ_AT_ONCE = 800
# Workers that claim many games at once make a stage schedule ahead of its results. If its pairs
# depend on those results, that lead is limited to this fraction of the counted games.
ADAPTIVE_LEAD = 0.05


def engines(stage: Stage) -> dict[str, Engine]:
    """Return the stage's engines by ID, freshly read from the database."""
    return Engine.objects.in_bulk(stage.engines)


def sides(stage: Stage, pairing: Pairing, registered: Mapping[str, Engine]) -> Pair:
    """Return the two engines of `pairing`, with its options and odds applied.

    `registered` has the engines by ID. The returned engines are copies, and must not be saved.
    """

    def as_it_plays(player: Player) -> Engine:
        engine = copy(registered[player.engine])
        engine.options = [
            list(option) for option in changed_options(engine.options, player.options)
        ]
        if player.odds:
            engine.limit = scaled(engine.limit_under(stage.conditions), player.odds)
        return engine

    return as_it_plays(pairing[0]), as_it_plays(pairing[1])


def begin(stage: Stage) -> None:
    """Open or reopen `stage`, copy its conditions to the run, and schedule its next pairs."""
    run, stage.status = stage.run, Stage.Status.OPEN
    run.refresh_from_db(fields=["scheduled"])
    run.conditions, run.games = stage.conditions, run.scheduled + stage.games - stage.slots
    run.save(update_fields=["conditions", "games"])
    stage.settings = stage.experiment.stored()
    stage.save()
    schedule_pairs(stage, engines(stage))
    stage.save_progress()


def games_on_demand(stage: Stage) -> int:
    """Return the most games that `stage` may schedule now, if workers ask for many at once."""
    left = stage.games - stage.slots
    if not stage.experiment_class.ADAPTS:
        return left
    return min(left, max(int((1 + ADAPTIVE_LEAD) * stage.counted) - stage.slots, 0))


def pairs_ahead(stage: Stage, wanted: int = 0) -> int:
    """Return how many pairs to schedule next, if a waiting worker would like `wanted` games.

    A test of a fixed length that outside controllers play (`manual`) gets all its pairs at once.
    """
    left, fewest = (stage.games - stage.slots) // 2, stage.experiment_class.PAIRS_AHEAD
    if fewest is None and stage.run.manual:
        return left
    asked_for = (min(wanted, games_on_demand(stage)) + 1) // 2
    return min(left, max(stage.run.batch_size, fewest or FIXED_PAIRS_AHEAD, asked_for))


def wants_pairs(stage: Stage, wanted: int) -> bool:
    """Return whether `stage` should schedule more pairs, because too few games are waiting.

    `wanted` is how many games a waiting worker would like. The answer is False if the run is not
    active, or if all the stage's games are scheduled.
    """
    run = stage.run
    if not run.is_active or not (pairs := pairs_ahead(stage)):
        return False
    # The second game of each worker's pair waits for that worker, so the other workers need games
    # beyond those.
    usual = pairs if run.manual else max(pairs, 2 * run.batch_size)
    return not has_scheduled(run.pk, max(usual, min(wanted, games_on_demand(stage))))


def schedule_pairs(stage: Stage, registered: Mapping[str, Engine], wanted: int = 0) -> None:
    """Ask the experiment for its next pairs, and save two matches with an opening for each.

    `registered` has the engines by ID, and `wanted` is as for `pairs_ahead`. Scheduling stops early
    if the experiment needs more results first, or if a pair needs a git merge that is not made yet.
    This increases `stage.slots`, and the caller saves the stage.
    """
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
        openings.assign(stage, matches)
    _add(stage, matches)
    stage.slots += len(matches)
    if isinstance(stage.experiment, StrengthTest | Screen):
        _note_small_book(stage, registered)


def merges_of(run_id: int) -> dict[str, int]:
    """Return the git merges that a screen has made, as a map from merge key to build ID."""
    return {merge.key: merge.build_id for merge in matching(Merge, run=run_id)}


def lacking_merges(pairing: Pairing, merges: Mapping[str, int]) -> list[Patched]:
    """Return the players in `pairing` that need a git merge which is not in `merges` yet."""
    patched = (player for player in pairing if isinstance(player, Patched))
    return [player for player in patched if player.merge and player.merge not in merges]


def withdraw(stage: Stage, reason: str) -> None:
    """Cancel the stage's uncounted pairs, so that other pairs can take their slots.

    Unfinished games are aborted with `reason`. Games that have a result stay in the run, but are
    never counted. The caller saves the stage.
    """
    untold = Match.objects.filter(stage=stage.pk, slot__gte=stage.counted)
    closing.take_out(untold.unfinished().locked(), reason)
    untold.update(slot=None)
    stage.slots = stage.counted


@compiled
def emptied_ids(run_id: int, stage_id: int) -> QuerySet[Match, int]:
    """Return the IDs of a stage's void and aborted games that still hold their slots."""
    gone = Match.objects.filter(run=run_id, status__in=Match.TAKEN_OUT).exclude(slot=None)
    return gone.filter(bulk.unindexed("stage", stage_id)).values_list("pk", flat=True)


def lock_emptied(stage: Stage) -> list[Match]:
    """Lock and return the stage's void and aborted games that still hold their slots."""
    games, ids = Match.objects.select_related("white", "black"), emptied_ids(stage.run_id, stage.pk)
    return [old for some in bulk.in_parts(games, "pk", sorted(ids)) for old in some.locked()]


def refill(stage: Stage, games: Sequence[Match]) -> list[Match]:
    """Schedule a replay of each of the void or aborted `games`, in the same slot.

    Return those of `games` that were the third void in their slot. They are replayed too.
    """
    if games:
        _add(stage, slots.replays(games))
    return [old for old in games if slots.is_last_void(old)]


def _add(stage: Stage, matches: list[Match]) -> None:
    """Save the new `matches` as games of `stage`, and add them to the tallies."""
    for match in matches:
        match.pool_id, match.run_id, match.stage = stage.pool_id, stage.run_id, stage
        match.kind = Match.Kind.UNRATED if match.altered else Match.Kind.FITTED
        match.ordinal = (match.slot or 0) + 1
    Match.objects.bulk_create(matches, batch_size=1000)
    tallies.add(matches)


def next_pair_is_complete(stage: Stage) -> bool:
    """Return whether both games of the first uncounted pair have a valid result."""
    return _valid_in(stage, stage.counted, 2).count() == 2


def _valid_in(stage: Stage, first_slot: int, slots: int) -> MatchQuerySet:
    """Return the stage's games with a valid result in `slots` slots, from `first_slot` on."""
    games = Match.objects.filter(stage=stage.pk, slot__range=(first_slot, first_slot + slots - 1))
    return games.completed()


def _results_in(stage: Stage, first_slot: int) -> list[tuple[Any, ...]]:
    """Return a row for each valid game from `first_slot` up to the first gap.

    A row has the slot, result, fault and termination, and whether the game repeats one in an
    earlier slot of the stage. At most `SLOTS_READ_AT_ONCE` rows are returned.
    """
    games = _valid_in(stage, first_slot, SLOTS_READ_AT_ONCE).order_by("slot")
    found = games.values_list("slot", "result", "fault", "termination", "fingerprint")
    rows: list[Any] = [row for slot, row in enumerate(found, first_slot) if row[0] == slot]
    twins = Match.objects.completed().filter(fingerprint__in={row[-1] for row in rows})
    own = twins.filter(bulk.unindexed("stage", stage.pk))
    firsts: dict[Any, Any] = dict(own.values_list("fingerprint").annotate(Min("slot")))
    return [(*row[:-1], firsts.get(row[-1], row[0]) < row[0]) for row in rows]


def uncounted_pairs(stage: Stage, first_slot: int | None = None) -> Iterator[PairResult]:
    """Yield the results of the stage's pairs in order, up to the first incomplete pair.

    The first result is that of the pair at `first_slot`, or by default of the first uncounted pair.
    """
    slot = stage.counted if first_slot is None else first_slot
    while rows := _results_in(stage, slot):
        for first, second in zip(rows[::2], rows[1::2], strict=False):
            yield _result(*first), _result(*second)
        if len(rows) < SLOTS_READ_AT_ONCE:
            return
        slot += len(rows)


def _result(slot: int, result: str, fault: str, termination: str, repeat: bool) -> GameResult:
    """Convert a row of `_results_in` to a result as the pair's first player sees it."""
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
    """Move the complete uncounted pairs into consecutive slots, right after the counted ones.

    This lets a run that is being stopped count them. Return the numbers that those pairs had
    before. All other uncounted games lose their slots. The stage must have no unfinished games.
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
    """Add a warning to the run's notes if the stage has fewer openings than it needs pairs.

    A stage of open length, such as an SPRT, is assumed to need at least `USUAL_SPRT_PAIRS`. A stage
    without a book gets no warning if seeds make its games differ.
    """
    pairs, is_fixed = stage.games // 2, stage.experiment_class.PAIRS_AHEAD is None
    expected = pairs if is_fixed else min(pairs, max(stage.slots // 2, USUAL_SPRT_PAIRS))
    size = (stage.book.size or 0) if stage.book else 1
    if not stage.has_openings or size >= expected:
        return
    spec, conditions = stage.pool.spec, stage.conditions
    has_random_start = (
        bool(spec.rules) and spec.takes_seed(conditions) and not conditions.get("no_book")
    )
    is_seeded = "seed" in commandline.placeholders(stage.pool.controller)
    varies = (
        has_random_start or is_seeded or any(engine.takes_seed for engine in registered.values())
    )
    if stage.book or not varies:
        stage.run.note(
            f"{count(size, 'opening')} must serve {'' if is_fixed else 'up to '}{pairs:,} pairs. "
            "Engines that play the same way twice will repeat their games, and repeats are not "
            "evidence. Use a larger book."
        )
