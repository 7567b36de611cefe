"""Tests that the ledger stays consistent under random sequences of operations.

The operations are those of operators, controllers and workers. Each sequence is then played to its
end, which shows that no state is a dead end.
"""

from collections import Counter
from dataclasses import replace

import pytest
from django.db import transaction
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from matches.experiments.strength_requests import GateRequest
from matches.models import Batch, Match, RatingChange, Run
from matches.services.ledger import exclusion, results
from matches.services.ledger.matchmaking import GamesRequest
from matches.services.queue.claiming import Claimant
from matches.services.queue.ordering import Turn
from matches.services.runs import (
    aborting,
    batch_actions,
    experiment_runs,
    expiry,
    lifecycle,
    playing,
    progress,
    resuming,
    scheduling,
    stopping,
)
from matches.services.runs.lifecycle import RunOwner
from registry.errors import ArenaError
from registry.models import Engine, Event
from registry.services import engines
from tests.matches.play import WORKER, finish, start, take
from tests.support import TESTER, assert_ledger_consistent, expire_leases, run_housekeeping, slow

ENGINES = st.sampled_from("abc")
RESULTS = st.sampled_from(["white", "black", "draw", "void"])
PICKS = st.integers(0, 5)
CONTROLLER = Claimant("script", controller=True)


def pick_recent(model, pick, **wanted):
    """Return the ID of a recent row of `model`, and whether that row matches the filter `wanted`.

    `pick` chooses among the six newest rows. A `pick` below 4 considers only matching rows, so that
    most operations are valid. The ID is 0 if there is no row to choose.
    """
    rows = model.objects.filter(**wanted) if pick < 4 else model.objects.all()
    ids = list(rows.order_by("-id").values_list("pk", flat=True)[:6]) or [0]
    chosen = ids[pick % len(ids)]
    return chosen, model.objects.filter(pk=chosen, **wanted).exists()


def attempt(must_succeed, action, *arguments, **named):
    """Call `action`, and ignore its refusal unless `must_succeed` is true."""
    try:
        action(*arguments, **named)
    except ArenaError:
        if must_succeed:
            raise


def may_start(rated):
    """Return whether new games are certain to be accepted. False means that they may be refused."""
    busy = Batch.objects.live().filter(rated=True) or Run.objects.filter(
        rated=True, status="active"
    )
    return not Engine.objects.filter(enabled=False).exists() and not (rated and busy)


def resume(target):
    """Resume the run or batch `target`, and tolerate one kind of refusal.

    If a run's last games were void while it was paused, the first attempt to resume it makes it
    fail and reports those games.
    """
    try:
        resuming.resume(target, {}, RunOwner(), actor=TESTER)
    except ArenaError as error:
        if target.status == "failed" or "Three games in a row were void" not in str(error):
            raise


def resume_batch(batch_id):
    resume(resuming.find(batch_id))


def play_to_the_end():
    """Report, finalize and resume until every run has ended. Fail if that never happens."""
    for engine in "abc":
        engines.update(engine, enabled=True, actor=TESTER)
    for _ in range(100):
        for match in Match.objects.unfinished().order_by("id"):
            playing.report(match.pk, results.Report("draw"), actor=TESTER)
        if held := Batch.objects.filter(held=True, status="open", kind="games").first():
            batch_actions.finalize_batches([held.pk], actor=TESTER)
        stopped = Run.objects.exclude(status__in=("active", *Run.OVER))
        if run := stopped.filter(batches__status="open").first():
            resume(run)
        elif (
            not Batch.objects.live().exists()
            and not Match.objects.filter(run__status="active").unfinished()
        ):
            if not stopped.exists():
                return
            resume(stopped.first())
    raise AssertionError("Play does not end.")


def assert_all_has_ended():
    """Assert that every run and batch has ended, and that each ending was logged exactly once."""
    endings = Counter(Event.objects.filter(actor="arena").values_list("subject", "action"))
    extensions = Counter(Event.objects.filter(action="extend").values_list("subject", flat=True))
    for run in Run.objects.all():
        assert run.status in Run.OVER
        ends = 1 + extensions[f"gate {run.pk}"]
        assert sum(endings[f"run {run.pk}", f"run {status}"] for status in Run.OVER) == ends
        assert endings[f"run {run.pk}", f"run {run.status}"]
        if run.kind == "gate":
            assert endings[f"gate {run.pk}", "gate aborted"] == (not run.verdict)
            assert endings[f"gate {run.pk}", "verdict"] == ends - (not run.verdict)
        if run.finished_by_itself and run.kind != "batch":
            assert Match.objects.filter(run=run).valid().count() == run.games
    for batch in Batch.objects.all():
        assert endings[f"batch {batch.pk}", f"batch {batch.status}"] == 1


class Ledger(RuleBasedStateMachine):
    """A Hypothesis state machine whose rules are the operations on the ledger."""

    def __init__(self):
        super().__init__()
        self.savepoint = transaction.savepoint()
        self.claimed, self.turn = [], Turn()

    def teardown(self):
        try:
            play_to_the_end()
            assert_all_has_ended()
            assert_ledger_consistent()
        finally:
            transaction.savepoint_rollback(self.savepoint)

    @initialize()
    def make_three_batches(self):
        """Make a finalized, a held and a running batch, so that each rule has a target."""
        for rated in (True, False):
            [match] = scheduling.schedule(GamesRequest(1, rated=rated), {}, actor=TESTER).matches
            playing.report(match.pk, results.Report("white"), auto_finalize=rated, actor=TESTER)
        scheduling.schedule(GamesRequest(2, rated=False), {}, actor=TESTER)
        self.claim()

    @rule(games=st.integers(1, 3), rated=st.booleans())
    def schedule(self, games, rated):
        request = lifecycle.WavesRequest(games, rated=rated)
        attempt(may_start(rated), scheduling.schedule, request, {}, actor=TESTER)

    @rule(rated=st.booleans(), overlap=st.booleans())
    def start_run(self, rated, overlap):
        attempt(may_start(rated), start, 5, rated=rated, overlap=overlap)

    @rule()
    def start_gate(self):
        request = GateRequest("a", "b", games=2)
        attempt(
            may_start(rated=False), experiment_runs.start, request, {}, RunOwner(), actor=TESTER
        )

    @rule()
    def claim(self):
        self.claimed += filter(None, [take(CONTROLLER)])

    @rule(pick=PICKS, result=RESULTS, record=st.sampled_from(["", "1. e4"]))
    def finish(self, pick, result, record):
        if self.claimed:
            match = self.claimed[-1 - pick % len(self.claimed)]
            held = Match.objects.filter(pk=match.pk, lease=match.lease, status="running").exists()
            attempt(held, finish, match, result, record=record)

    @rule(games=st.sampled_from([2, 8]), outcomes=st.lists(RESULTS, max_size=8))
    def play_chunk(self, games, outcomes):
        """Claim up to `games` games and report `outcomes`. Any further games stay leased."""
        claimant = replace(WORKER, games=games, slots=2)
        if matches := playing.claim(claimant, turn=self.turn):
            reports = {m.pk: results.Report(r) for m, r in zip(matches, outcomes, strict=False)}
            first = matches[0]
            results.accept_all(first.run, reports, first.lease, first.worker)
            progress.advance(first.pool_id, first.run_id)

    @rule(result=RESULTS, auto=st.booleans(), games=st.integers(1, 3))
    def report(self, result, auto, games):
        for match in Match.objects.unfinished().order_by("id")[:games]:
            report = results.Report(result)
            unfinished = Match.objects.unfinished().filter(pk=match.pk).exists()
            attempt(unfinished, playing.report, match.pk, report, auto_finalize=auto, actor=TESTER)

    @rule(pick=PICKS)
    def finalize(self, pick):
        batch, fits = pick_recent(Batch, pick, held=True, status="open", kind="games")
        attempt(fits, batch_actions.finalize_batches, [batch], actor=TESTER)

    @rule(pick=PICKS, whole=st.booleans())
    def abort(self, pick, whole):
        if whole:
            changes = RatingChange.objects.count()
            batch, fits = pick_recent(Batch, pick, status="open")
            attempt(fits, aborting.abort_batch, batch, actor=TESTER)
            assert RatingChange.objects.count() == changes
        else:
            match, fits = pick_recent(Match, pick, pk__in=Match.objects.open(), aborted_at=None)
            attempt(fits, aborting.abort_matches, [match], actor=TESTER)

    @rule(engine=ENGINES, abort_open=st.booleans(), for_good=st.booleans())
    def disable(self, engine, abort_open, for_good):
        aborting.disable(engine, abort_open=abort_open, actor=TESTER)
        if not for_good:
            engines.update(engine, enabled=True, actor=TESTER)

    @rule(pick=PICKS)
    def pause(self, pick):
        run, fits = pick_recent(Run, pick, status="active")
        attempt(fits, lifecycle.pause, run, actor=TESTER)

    @rule(pick=PICKS)
    def resume(self, pick):
        batch, fits = pick_recent(Batch, pick, status="open")
        attempt(fits and may_start(rated=False), resume_batch, batch)

    @rule(pick=PICKS, stop=st.booleans())
    def end_run(self, pick, stop):
        run, fits = pick_recent(Run, pick, status="active", kind="gate")
        if fits:
            (stopping.stop if stop else aborting.abort_run)(run, actor=TESTER)

    @rule(pick=PICKS)
    def extend(self, pick):
        run, _ = pick_recent(Run, pick, verdict="inconclusive")
        attempt(False, stopping.extend, run, 2, RunOwner(), actor=TESTER)

    @rule(pick=PICKS, undo=st.booleans())
    def exclude(self, pick, undo):
        match, fits = pick_recent(Match, pick, pk__in=Match.objects.finalized())
        attempt(fits, exclusion.exclude, [match], undo=undo, reason="why", actor=TESTER)

    @rule()
    def expire(self):
        expire_leases()
        run_housekeeping()

    @invariant()
    def verify_is_clean(self):
        assert_ledger_consistent()


@pytest.mark.parametrize("runs", [4, slow(20)])
def test_the_ledger_is_sound_after_any_sequence(pool, monkeypatch, runs):
    monkeypatch.setattr(expiry.time, "sleep", lambda _seconds: None)
    pool("pool", "update", "default", "-m", "1. e4\n1. d4")
    run_state_machine_as_test(Ledger, settings=settings(max_examples=runs, stateful_step_count=30))
