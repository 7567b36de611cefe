"""Tests that conditions and kinds of run which a newer release stored are not refused or lost."""

import json

from matches.models import Batch, Match, Run
from matches.services.queue.claiming import Claimant
from matches.services.runs import kinds, progress
from registry.models import Pool
from tests.matches.play import finish, fresh, start, take

# This release does not know the condition `ponder`.
NEWER = {"movetime": 50, "no_book": True, "ponder": True}


def test_a_claim_keeps_unknown_conditions_and_their_games_get_a_list_of_their_own(pool):
    pool.schedule(1)
    Batch.objects.update(conditions=NEWER, has_openings=False)
    match = take(Claimant("script", controller=True))
    assert (match.conditions, match.batch.has_openings) == (NEWER, True)
    finish(match)
    assert json.loads(Match.objects.get().rating_list) == {"movetime": 50, "ponder": True}
    assert "--ponder" in pool("leaderboard").out


def test_resuming_keeps_unknown_conditions(pool):
    pool.schedule(1)
    Batch.objects.update(conditions=NEWER)
    pool("resume", "--detach")
    assert Run.objects.get().conditions == Batch.objects.get().conditions == NEWER


def test_a_pools_unknown_conditions_reach_its_runs(pool):
    Pool.objects.update(conditions=NEWER)
    run = start(2)
    assert run.batches.get().conditions.items() >= NEWER.items()
    assert run.notes == []


def test_a_run_of_an_unknown_kind_is_left_alone(pool):
    run = start(4)
    Run.objects.update(kind="league")
    finish(take())
    finish(take())
    progress.advance(run.pool_id)
    assert (fresh(run).status, run.batches.count()) == ("active", 1)


def test_every_known_kind_has_a_class_of_its_own():
    classes = {type(kinds.of(Run(kind=kind))) for kind in Run.Kind}
    assert len(classes - {kinds.RunKind}) == len(Run.Kind)
