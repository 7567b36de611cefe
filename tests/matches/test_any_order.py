"""Whatever operators, controllers and workers do, in any order, the ledger stays sound."""

from contextlib import suppress

from django.db import transaction
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from matches.models import Batch, Match, RatingChange, Run
from matches.services.ledger import exclusion, finalizing, results, scheduling
from matches.services.ledger.matchmaking import GamesRequest
from matches.services.queue import expiry
from matches.services.queue.claiming import Claimant
from matches.services.runs import aborting, gates, lifecycle, resuming
from matches.services.runs.lifecycle import RunOwner
from registry.errors import ArenaError
from registry.services import engines
from tests.matches.play import finish, start, take
from tests.support import TESTER, assert_sound, lapse

ENGINES = st.sampled_from("abc")
RESULTS = st.sampled_from(["white", "black", "draw", "void"])
PICKS = st.integers(0, 5)


def recent(model, pick):
    """The ID of one of the newest rows, or of none."""
    ids = list(model.objects.order_by("-id").values_list("pk", flat=True)[:6]) or [0]
    return ids[pick % len(ids)]


def attempt(action, *arguments, **named):
    with suppress(ArenaError):
        action(*arguments, **named)


class Ledger(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.savepoint = transaction.savepoint()
        self.claimed = []

    def teardown(self):
        transaction.savepoint_rollback(self.savepoint)

    @rule(games=st.integers(1, 3), rated=st.booleans())
    def schedule(self, games, rated):
        attempt(scheduling.schedule, GamesRequest(games, rated=rated), {}, actor=TESTER)

    @rule(rated=st.booleans(), overlap=st.booleans())
    def start_run(self, rated, overlap):
        attempt(start, 5, rated=rated, overlap=overlap)

    @rule()
    def start_gate(self):
        attempt(gates.start, gates.GateRequest("a", "b", games=2), {}, RunOwner(), actor=TESTER)

    @rule()
    def claim(self):
        self.claimed += filter(None, [take(Claimant("script", controller=True))])

    @rule(pick=PICKS, result=RESULTS, record=st.sampled_from(["", "1. e4"]))
    def finish(self, pick, result, record):
        if self.claimed:
            attempt(finish, self.claimed[-1 - pick % len(self.claimed)], result, record=record)

    @rule(result=RESULTS, auto=st.booleans(), games=st.integers(1, 3))
    def report(self, result, auto, games):
        for match in Match.objects.unfinished().order_by("id")[:games]:
            report = results.Report(result)
            attempt(results.report, match.pk, report, auto_finalize=auto, actor=TESTER)

    @rule(pick=PICKS)
    def finalize(self, pick):
        attempt(finalizing.finalize_batches, [recent(Batch, pick)], actor=TESTER)

    @rule(pick=PICKS, whole=st.booleans())
    def abort(self, pick, whole):
        if whole:
            changes = RatingChange.objects.count()
            attempt(aborting.abort_batch, recent(Batch, pick), actor=TESTER)
            assert RatingChange.objects.count() == changes
        else:
            attempt(aborting.abort_matches, [recent(Match, pick)], actor=TESTER)

    @rule(engine=ENGINES, abort_open=st.booleans(), for_good=st.booleans())
    def disable(self, engine, abort_open, for_good):
        attempt(aborting.disable, engine, abort_open=abort_open, actor=TESTER)
        if not for_good:
            engines.update(engine, enabled=True, actor=TESTER)

    @rule(pick=PICKS)
    def pause(self, pick):
        attempt(lifecycle.pause, recent(Run, pick), actor=TESTER)

    @rule(pick=PICKS)
    def resume(self, pick):
        with suppress(ArenaError):
            resuming.resume(resuming.find(recent(Batch, pick)), {}, RunOwner(), actor=TESTER)

    @rule(pick=PICKS, undo=st.booleans())
    def exclude(self, pick, undo):
        attempt(exclusion.exclude, [recent(Match, pick)], undo=undo, reason="why", actor=TESTER)

    @rule()
    def expire(self):
        lapse()
        expiry.sweep()

    @invariant()
    def verify_is_clean(self):
        assert_sound()


def test_the_ledger_is_sound_after_any_sequence(pool):
    pool("pool", "update", "default", "-m", "1. e4\n1. d4")
    run_state_machine_as_test(Ledger, settings=settings(max_examples=20, stateful_step_count=30))
