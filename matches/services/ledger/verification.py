"""Checking the ledger, by recomputing its tallies and ratings from the matches.

The counting here is deliberately separate from the code that maintains the tallies.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any

from django.db.models import Count, F, Q, Sum

from matches.models import (
    Batch,
    Chunk,
    DayTally,
    EngineTally,
    Ledger,
    Match,
    PairTally,
    RatingChange,
    ResultTally,
    Run,
    Shard,
    Stage,
)
from matches.models.match import DAY, IN_FIT, WHITE_SCORE
from matches.models.snapshot import snapshot
from matches.rating import elo
from registry.models import Engine

TOLERANCE = 1e-6
"""Two Elo values that differ by no more than this count as equal."""
_SCHEDULED = ~Q(status__in=Match.TAKEN_OUT)
_COMPLETED = Q(status=Match.Status.COMPLETED)
_BEGUN = (Stage.Status.OPEN, Stage.Status.FINALIZED, Stage.Status.CANCELLED)
_VALID = Q(status__in=Match.VALID)
_UNRATED = Q(kind__in=("unrated", "fitted"), altered=False)
# For each ledger: the filter for its matches, and the filter for those whose results it counts.
_LEDGERS = {
    Ledger.RATED: (Q(kind="rated"), _COMPLETED),
    Ledger.UNRATED: (_UNRATED, _VALID),
    Ledger.IMPORTED: (Q(kind="imported"), _COMPLETED),
}
# For each ledger of `ResultTally`: the filter for the matches that it counts.
_RESULT_LEDGERS = {
    Ledger.FIT: _COMPLETED & IN_FIT,
    Ledger.UNRATED: _UNRATED & _VALID & Q(exclusion=""),
    Ledger.REPEATED: _UNRATED & _VALID & Q(exclusion="", repeat=True),
}


def verify() -> list[str]:
    """Check the ledger of every pool, and return a sentence for each inconsistency.

    An empty list means that the ledger is sound. Nothing is written.
    """
    with snapshot():
        return [*_tallies(), *_days(), *_statuses(), *_runs(), *_changes(), *_gates(), *_ratings()]


def _tallies() -> Iterator[str]:
    """Yield the differences between the matches and the pair, result and engine tallies."""
    pairs: Counter[tuple[str, ...]] = Counter()
    results: Counter[tuple[str, ...]] = Counter()
    engines: Counter[tuple[str, ...]] = Counter()
    columns = dict(zip(WHITE_SCORE, ResultTally.COUNTS, strict=True))
    for ledger, members in _RESULT_LEDGERS.items():
        games: Any = Match.objects.filter(members).values_list(
            "white", "black", "rating_list", "result"
        )
        for *key, result, n in games.annotate(Count("pk")).iterator():
            results[ledger, *key, columns[result]] += n
    for ledger, (members, scored) in _LEDGERS.items():
        counted: Any = Match.objects.filter(members).values("white", "black")
        for row in counted.annotate(**_aggregates(scored)).iterator():
            white, black = row["white"], row["black"]
            pairs[ledger, white, black, "scheduled"] += row["scheduled"]
            for side, other, id in (("white", "black", white), ("black", "white", black)):
                sums = {
                    "scheduled": row["scheduled"],
                    "wins": row[f"{side}_wins"],
                    "draws": row["draws"],
                    "losses": row[f"{other}_wins"],
                    "forfeits": row[f"{side}_forfeits"],
                    "voids": row[f"{side}_voids"],
                }
                if side == "white":
                    whites = sums["wins"] + sums["draws"] + sums["losses"]
                    sums |= {"scheduled_white": sums["scheduled"], "whites": whites}
                engines.update({(ledger, id, name): n for name, n in sums.items()})
    yield from _compare(PairTally, pairs)
    yield from _compare(ResultTally, results)
    yield from _compare(EngineTally, engines)


def _days() -> Iterator[str]:
    """Yield the differences between the matches and `DayTally`."""
    days: Counter[tuple[str, ...]] = Counter()
    columns = dict(zip(WHITE_SCORE, DayTally.COUNTS, strict=True))
    fitted = Match.objects.filter(_RESULT_LEDGERS[Ledger.FIT])
    games: Any = fitted.values_list("pool", DAY, "white", "black", "rating_list", "result")
    for *key, result, n in games.annotate(Count("pk")).iterator():
        days[*map(str, key), columns[result]] += n
    yield from _compare(DayTally, days)


def _aggregates(scored: Q) -> dict[str, Count]:
    filters = {
        "white_wins": scored & Q(result="white"),
        "draws": scored & Q(result="draw"),
        "black_wins": scored & Q(result="black"),
        "scheduled": _SCHEDULED,
    }
    for side in ("white", "black"):
        filters[f"{side}_forfeits"] = Q(status__in=Match.VALID, fault=side)
        filters[f"{side}_voids"] = Q(status=Match.Status.VOID, fault__in=("", side))
    return {name: Count("pk", filter=only) for name, only in filters.items()}


def _compare(model: Any, expected: Counter[tuple[str, ...]]) -> Iterator[str]:
    """Yield a sentence for each counter of the tally `model` that differs from `expected`.

    `expected` is keyed by a row's `KEY` values followed by the counter's name.
    """
    stored: Counter[tuple[str, ...]] = Counter()
    for row in model.objects.values(*model.KEY, *model.COUNTS).iterator():
        key = tuple(str(row[name]) for name in model.KEY)
        stored.update({(*key, name): row[name] for name in model.COUNTS if row[name]})
    for key in sorted(
        key for key in stored.keys() | expected.keys() if stored[key] != expected[key]
    ):
        ledger, *ids, name = key[1:] if model is DayTally else key
        whose = " ".join([" against ".join(ids[:2]), *ids[2:]]).strip()
        yield (
            f"The {ledger} tally of {whose} has {name} {stored[key]}; "
            f"the matches give {expected[key]}."
        )


def _statuses() -> Iterator[str]:
    """Yield a sentence for each match or stage whose state contradicts its group or its run."""
    unsettled = Q(status__in=(*Match.UNFINISHED, Match.Status.REPORTED))
    wrong = (unsettled & ~Q(batch__status__in=Batch.LIVE)) | (
        _COMPLETED & ~Q(batch__status=Batch.Status.FINALIZED)
    )
    in_batches = Match.objects.filter(wrong, batch__isnull=False)
    for pk, own, batch in in_batches.values_list("pk", "status", "batch__status"):
        yield f"Match {pk} is {own}, but its batch is {batch}."
    wrong = Q(status=Match.Status.REPORTED) | (unsettled & ~Q(stage__status=Stage.Status.OPEN))
    for pk, own in Match.objects.filter(wrong, batch=None).values_list("pk", "status"):
        yield f"Match {pk} is {own}, but nothing waits for it."
    strays = Match.objects.exclude(batch=None).values_list(
        "run", "batch__run", "kind", "batch__rated"
    )
    for run, batch_run, kind, rated in strays.distinct():
        if run != batch_run or rated != (kind == Match.Kind.RATED):
            yield f"Some {kind} matches of run {run} do not agree with their batch."
    has_passed = Q(run__verdict__in=(Run.Verdict.PASSED, Run.Verdict.PROMOTED))
    has_passed |= Q(run__stage__number__gt=F("number"), run__stage__status__in=_BEGUN)
    for stage in Stage.objects.filter(has_passed, in_fit=True).distinct():
        yield f"{stage} is in the fit, but it has passed."


def _runs() -> Iterator[str]:
    """Yield a sentence for each run whose `scheduled` or `played` differs from its games."""
    counts = Match.objects.exclude(run=None).values_list("run")
    found = counts.annotate(
        scheduled=Count("pk", filter=_SCHEDULED),
        played=Count("pk", filter=Q(status__in=Match.VALID)),
    )
    actual = {run: (scheduled, played) for run, scheduled, played in found}
    # A self-play run's played games are in shards. Its scheduled games include its chunks too.
    in_shards, in_chunks = (
        Counter(dict(model.objects.values_list("run").annotate(Sum("games"))))
        for model in (Shard, Chunk)
    )
    for run in in_shards + in_chunks:
        actual[run] = (in_shards[run] + in_chunks[run], in_shards[run])
    for pk, *stored in Run.objects.values_list("pk", "scheduled", "played"):
        if tuple(stored) != (expected := actual.get(pk, (0, 0))):
            yield f"Run {pk} counts {stored} scheduled and played; its games give {list(expected)}."


def _changes() -> Iterator[str]:
    """Yield the differences between each batch's stored Elo changes and what its games give."""
    stored: defaultdict[int, dict[str, float]] = defaultdict(dict)
    changes = RatingChange.objects.exclude(batch=None).values_list("batch", "engine", "delta")
    for batch, engine, delta in changes.iterator():
        stored[batch][engine] = delta
    for batch, deltas in _batch_deltas():
        yield from _compare_deltas(f"Batch {batch}", stored.pop(batch, {}), deltas)
    for batch, deltas in stored.items():
        yield from _compare_deltas(f"Batch {batch}", deltas, {})


def _batch_deltas() -> Iterator[tuple[int, dict[str, float]]]:
    """Yield each finalized rated batch's ID, with its recomputed Elo changes by engine."""
    games = Match.objects.filter(_COMPLETED, batch__rated=True).order_by("batch")
    columns = ("white", "black", "white_rating_before", "black_rating_before", "result")
    found: Any = games.values_list("batch", "batch__k_factor", *columns).iterator()
    for (batch, k), group in groupby(found, itemgetter(0, 1)):
        scored = (elo.ScoredGame(w, b, rw, rb, WHITE_SCORE[r]) for _, _, w, b, rw, rb, r in group)
        yield batch, elo.period_deltas(scored, k)


def _gates() -> Iterator[str]:
    """Yield the differences between each gate's stored Elo change and what its games give."""
    changes = RatingChange.objects.exclude(gate=None).values_list("gate", "engine", "delta")
    stored = {run: {engine: delta} for run, engine, delta in changes}
    for run in Run.objects.filter(verdict__in=Run.MOVES_ELO).with_stages():
        gate, stage = run.gate, run.stage
        games = stage.matches.valid().filter(slot__lt=stage.counted)
        points = sum(
            WHITE_SCORE[result] if white == gate.new_id else 1 - WHITE_SCORE[result]
            for white, result in games.values_list("white", "result")
        )
        score = stage.experiment.state
        _, repeated_draws, repeated_wins = score.repeated
        win_rate = (points - repeated_wins - repeated_draws / 2) / score.distinct_games
        k = run.k_factor or elo.STANDARD_K
        delta = elo.change(gate.elo_before, gate.base_elo, win_rate, k)
        yield from _compare_deltas(str(run), stored.pop(run.pk, {}), {gate.new_id: delta})
    for run_id, deltas in stored.items():
        yield from _compare_deltas(f"Run {run_id}", deltas, {})


def _compare_deltas(
    cause: str, stored: Mapping[str, float], expected: Mapping[str, float]
) -> Iterator[str]:
    for engine in sorted({*stored, *expected}):
        have, want = stored.get(engine, 0), expected.get(engine, 0)
        if not math.isclose(have, want, abs_tol=TOLERANCE):
            yield f"{cause} changed {engine} by {have:+.4f}; its games give {want:+.4f}."


def _ratings() -> Iterator[str]:
    """Yield a sentence for each engine whose Elo is not its initial rating plus its changes."""
    for engine in Engine.objects.annotate(changes=Sum("rating_changes__delta", default=0.0)):
        expected = engine.initial_rating + engine.changes
        if not math.isclose(engine.rating, expected, abs_tol=TOLERANCE):
            yield f"{engine} is rated {engine.rating:.4f}; its changes give {expected:.4f}."
