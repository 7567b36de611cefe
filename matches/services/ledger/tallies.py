"""Keeps every count in step with the matches, in the transaction that changes them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple
from uuid import uuid4

from matches.models import Batch, EngineTally, Ledger, Match, PairTally, ResultTally, Run
from registry.models import Pool, bulk

_PAIR_COLUMN = {"white": "white_wins", "draw": "draws", "black": "black_wins"}
_Counts = defaultdict[tuple[str, ...], Counter[str]]


class _State(NamedTuple):
    """All that the counts depend on."""

    white: str
    black: str
    status: str
    result: str
    fault: str
    rating_list: str
    in_fit: bool
    repeat: bool
    excluded: bool


def add(batch: Batch, matches: Sequence[Match]) -> None:
    """Count new matches. The caller holds the pool's lock."""
    _apply(batch, _states(matches))


@contextmanager
def following(batch: Batch, matches: Sequence[Match]) -> Iterator[None]:
    """Count whatever the block changes on these objects. The caller holds the pool's lock."""
    before = _states(matches)
    yield
    after = _states(matches)
    after.subtract(before)
    _apply(batch, after)


def _states(matches: Sequence[Match]) -> Counter[_State]:
    return Counter(
        _State(
            m.white_id,
            m.black_id,
            m.status,
            m.result,
            m.fault,
            m.rating_list,
            m.in_fit,
            m.repeat,
            bool(m.exclusion),
        )
        for m in matches
    )


def _apply(batch: Batch, states: Counter[_State]) -> None:
    pairs: _Counts = defaultdict(Counter)
    results: _Counts = defaultdict(Counter)
    engines: _Counts = defaultdict(Counter)
    ledger, booked, played = batch.ledger, 0, 0
    for state, n in states.items():
        white, black = engines[ledger, state.white], engines[ledger, state.black]
        if state.status == Match.Status.VOID:
            white["voids"] += n * (state.fault != "black")
            black["voids"] += n * (state.fault != "white")
        if state.status in Match.TAKEN_OUT:
            continue
        booked += n
        pairs[ledger, state.white, state.black]["booked"] += n
        white.update(booked=n, booked_white=n)
        black["booked"] += n
        if state.status not in Match.VALID:
            continue
        played += n
        if state.fault:
            (white if state.fault == "white" else black)["forfeits"] += n
        # An unrated result shows at once, so that a training run can be followed.
        if state.status == Match.Status.COMPLETED or not batch.rated:
            _score_engines(engines, ledger, state, n)
        for counted_in in _result_ledgers(ledger, state):
            _score_pair(results, counted_in, state, n)

    if not batch.is_experiment:
        _add_counts(pairs, results, engines)
    if batch.run_id and (booked or played):
        Run.objects.add_games(batch.run_id, booked=booked, played=played)
    if any(state.in_fit and n for state, n in states.items()):
        stamped = Pool(pk=batch.pool_id, evidence_stamp=uuid4().hex)
        bulk(Pool).update_rows([stamped], "evidence_stamp")


def _result_ledgers(ledger: str, state: _State) -> Iterator[str]:
    """Yield the ledgers whose pairs count this result. The fit and the crosstables read them."""
    if state.in_fit:
        yield Ledger.FIT.value
    if ledger == Ledger.UNRATED and not state.excluded:
        yield ledger
        if state.repeat:
            yield Ledger.REPEATED.value


def _add_counts(pairs: _Counts, results: _Counts, engines: _Counts) -> None:
    for model, counts in ((PairTally, pairs), (ResultTally, results), (EngineTally, engines)):
        changed = ((key, row) for key, row in counts.items() if any(row.values()))
        model.objects.add_counts([(*key, *(row[c] for c in model.COUNTS)) for key, row in changed])


def _score_pair(results: _Counts, ledger: str, state: _State, n: int) -> None:
    results[ledger, state.white, state.black, state.rating_list][_PAIR_COLUMN[state.result]] += n


def _score_engines(engines: _Counts, ledger: str, state: _State, n: int) -> None:
    engines[ledger, state.white]["whites"] += n
    for side, engine in (("white", state.white), ("black", state.black)):
        column = "draws" if state.result == "draw" else "wins" if state.result == side else "losses"
        engines[ledger, engine][column] += n
