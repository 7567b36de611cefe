"""Keeping the tallies in step with the matches, in the transaction that changes the matches.

Tallies are stored counts of games: by engine, by pair, by day, and a run's `scheduled` and
`played`. Pairing, leaderboards and the fit read them instead of scanning all matches. Change a
match only inside `updating`, unless it just moves between scheduled and running.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple
from uuid import uuid4

from django.db.models import Case, Count, F, Prefetch, QuerySet, Sum, When, prefetch_related_objects

from matches.models import DayTally, EngineTally, Ledger, Match, PairTally, ResultTally, Run, Stage
from matches.models.match import DAY, IN_FIT
from registry.models import Pool

# These are plain strings because every game reads them, and enum members are slow to look up.
_RATED, _UNRATED, _FIT = Ledger.RATED.value, Ledger.UNRATED.value, Ledger.FIT.value
_COMPLETED, _VOID = Match.Status.COMPLETED.value, Match.Status.VOID.value
_LEDGERS = {"rated": _RATED, "imported": Ledger.IMPORTED.value}
_PAIR_COLUMN = {"white": "white_wins", "draw": "draws", "black": "black_wins"}
_Counts = defaultdict[tuple[Any, ...], defaultdict[str, int]]
"""The amounts to add to one tally table, by row key and then by column."""


class _State(NamedTuple):
    """The attributes of a match that decide how the tallies count it."""

    pool_id: int
    run_id: int | None
    kind: str
    altered: bool
    white_id: str
    black_id: str
    status: str
    result: str
    fault: str
    rating_list: str
    repeat: bool
    exclusion: str
    day: date
    in_fit: bool


_state_of = attrgetter(*_State._fields)


def add(matches: Sequence[Match]) -> None:
    """Add newly created `matches` to the tallies. The caller holds the pool's lock."""
    _apply(Counter(map(_state_of, matches)))


@contextmanager
def updating(matches: Sequence[Match]) -> Iterator[None]:
    """Update the tallies for whatever the `with` block changes on these match objects.

    The objects are compared before and after the block, so a change that is made only in the
    database is missed. The caller holds the pool's lock, and saves the matches.
    """
    if without_stage := [m for m in matches if m.stage_id and not Match.stage.is_cached(m)]:
        prefetch_related_objects(without_stage, Prefetch("stage", Stage.objects.defer("trace")))
    before = Counter(map(_state_of, matches))
    yield
    after = Counter(map(_state_of, matches))
    after.subtract(before)
    _apply(after)


def remove(matches: QuerySet[Match]) -> None:
    """Subtract `matches` from the tallies before they are deleted.

    The caller holds the pool's lock.
    """
    _apply(Counter({state: -n for state, n in _stored_states(matches)}))


def move_in_fit(stage: Stage, *, in_fit: bool) -> None:
    """Add a stage's games to the fit's tallies, or subtract them if `in_fit` is False.

    Call it before saving the new value of `stage.in_fit`, because it reads the old one.
    """
    changes: Counter[tuple[Any, ...]] = Counter()
    for state, n in _stored_states(stage.matches.filter(evidence=True, exclusion="")):
        changes[state] -= n
        changes[state._replace(in_fit=in_fit)] += n
    _apply(changes)


def _stored_states(matches: QuerySet[Match]) -> Iterator[tuple[_State, int]]:
    """Yield each distinct state of `matches` with its count, without loading any match."""
    in_fit = Case(When(IN_FIT, then=True), default=False)
    rows: Any = matches.order_by().values_list(*_State._fields[:-2], DAY, in_fit)
    return ((_State(*row[:-1]), row[-1]) for row in rows.annotate(Count("pk")))


def _apply(changes: Counter[tuple[Any, ...]]) -> None:
    """Write `changes` to all tallies.

    `changes` maps a `_State` to the number of matches that entered it, which is negative for
    matches that left it.
    """
    pairs, results, days, engines = (_Counts(partial(defaultdict, int)) for _ in range(4))
    states = {_State._make(state): n for state, n in changes.items() if n}
    _count_in_runs(states)
    for state, n in states.items():
        # An altered engine differs from the registered one, so its games count only in their run.
        if state.altered:
            continue
        ledger = _LEDGERS.get(state.kind, _UNRATED)
        white, black = engines[ledger, state.white_id], engines[ledger, state.black_id]
        if state.status == _VOID:
            white["voids"] += n * (state.fault != "black")
            black["voids"] += n * (state.fault != "white")
        if state.status in Match.TAKEN_OUT:
            continue
        pairs[ledger, state.white_id, state.black_id]["scheduled"] += n
        white["scheduled"] += n
        white["scheduled_white"] += n
        black["scheduled"] += n
        if state.status not in Match.VALID:
            continue
        if state.fault:
            (white if state.fault == "white" else black)["forfeits"] += n
        # A rated result counts once its batch is finalized. Any other counts at once, so that users
        # can follow a training run.
        if state.status == _COMPLETED or ledger != _RATED:
            _score_engines(engines, ledger, state, n)
        for counted_in in _result_ledgers(ledger, state):
            _score_pair(results, counted_in, state, n)
        if state.in_fit:
            key = (state.pool_id, str(state.day), state.white_id, state.black_id, state.rating_list)
            days[key][_PAIR_COLUMN[state.result]] += n
    PairTally.objects.add_counts(pairs)
    DayTally.objects.add_counts(days)
    ResultTally.objects.add_counts(results)
    EngineTally.objects.add_counts(engines)
    for pool_id in {state.pool_id for state in states if state.in_fit}:
        renew_stamp(pool_id)


def renew_stamp(pool_id: int) -> None:
    """Change the pool's `evidence_stamp`, which invalidates its cached fits in every process."""
    Pool.objects.filter(pk=pool_id).update(evidence_stamp=uuid4().hex)


def fitted_games(pool: Pool) -> int:
    """Return how many games the fit uses, summed over all of the pool's rating lists."""
    pairs = ResultTally.objects.filter(ledger=_FIT, white__pool=pool)
    games = Sum(F("white_wins") + F("draws") + F("black_wins"), default=0)
    return int(pairs.aggregate(games=games)["games"])


def _count_in_runs(states: dict[_State, int]) -> None:
    """Apply the changes in `states` to each run's `scheduled` and `played`."""
    scheduled, played = Counter[int | None](), Counter[int | None]()
    for state, n in states.items():
        scheduled[state.run_id] += n * (state.status not in Match.TAKEN_OUT)
        played[state.run_id] += n * (state.status in Match.VALID)
    for run_id in scheduled:
        added = {"scheduled": scheduled[run_id], "played": played[run_id]}
        if run_id and (sums := {name: F(name) + n for name, n in added.items() if n}):
            Run.objects.filter(pk=run_id).update(**sums)


def _result_ledgers(ledger: str, state: _State) -> Iterator[str]:
    """Yield the ledgers in which `ResultTally` counts this result, for the fit and crosstables."""
    if state.in_fit:
        yield _FIT
    if ledger == _UNRATED and not state.exclusion:
        yield ledger
        if state.repeat:
            yield Ledger.REPEATED.value


def _score_pair(results: _Counts, ledger: str, state: _State, n: int) -> None:
    counts = results[ledger, state.white_id, state.black_id, state.rating_list]
    counts[_PAIR_COLUMN[state.result]] += n


def _score_engines(engines: _Counts, ledger: str, state: _State, n: int) -> None:
    engines[ledger, state.white_id]["whites"] += n
    for side, engine in (("white", state.white_id), ("black", state.black_id)):
        column = "draws" if state.result == "draw" else "wins" if state.result == side else "losses"
        engines[ledger, engine][column] += n
