"""Tests that a machine is paused when its games have far more faults than other machines' games."""

import random
from datetime import timedelta

import pytest
from django.utils import timezone

from matches.models import Match
from matches.rating import outliers
from registry.models import Event, Notification, Recipient
from runner.models import Worker
from runner.services import lost_workers
from tests.arena.api.conftest import api  # noqa: F401 (a fixture)
from tests.matches.conftest import pool  # noqa: F401 (a fixture)
from tests.matches.play import strength_tests
from tests.support import assert_ledger_consistent


def games(players, faults, total):
    """Return `total` games between `players` on other machines, of which `faults` are faulty."""
    return [outliers.Game(frozenset(players), number < faults, False) for number in range(total)]


@pytest.mark.parametrize(
    ("own", "others", "far_above"),
    [
        (games("ab", 24, 24), games("ab", 0, 24), True),
        (games("ab", 30, 300), games("ab", 2, 600), True),
        (games("ab", 4, 4), games("ab", 0, 1000), False),
        (games("ab", 24, 24), games("ab", 0, 1), False),
        (games("ab", 24, 24), games("ab", 24, 24), False),
        (games("ax", 24, 24), games("ab", 0, 500), False),
        (games("ax", 24, 24), games("ab", 0, 500) + games("bx", 9, 9), False),
        (games("ab", 600, 1000), games("ab", 400, 1000), False),
    ],
)
def test_only_faults_that_the_same_engines_do_not_have_elsewhere_count(own, others, far_above):
    own = [game._replace(own=True) for game in own]
    assert outliers.compare([own[0], *others, *own[1:]]).is_far_above == far_above


@pytest.mark.parametrize("machines", [2, 3, 10])
def test_an_engine_that_breaks_everywhere_at_once_is_blamed_on_no_machine(machines):
    history = [outliers.Game(frozenset("ab"), n >= 500, n % machines == 0) for n in range(700)]
    assert not any(outliers.compare(history[:n]).is_far_above for n in range(500, 700))


def test_a_machine_that_goes_bad_is_not_covered_by_its_good_past():
    history = [outliers.Game(frozenset("ab"), n >= 500 and n % 2, n % 2) for n in range(512)]
    assert outliers.compare(history).is_far_above


@pytest.mark.parametrize("rate", [0.03, 0.3, 0.7])
def test_a_healthy_machine_is_never_suspected_for_an_engine_that_fails_everywhere(rate):
    rng = random.Random(rate)
    for _ in range(20):
        history = []
        for _ in range(100):
            history.append(outliers.Game(frozenset("ab"), rng.random() < rate, rng.random() < 0.7))
            assert not outliers.compare(history).is_far_above


@pytest.fixture
def play_as(api):  # noqa: F811
    """Return a function that claims and reports one match as the named outside controller.

    The function returns False if no match was available.
    """

    def play_as(name, **report):
        reply = api("POST matches/claim/", {"worker": name}, None, "controller")
        if reply.status_code == 204:
            return False
        match = reply.json()
        body = {"lease": match["lease"], "result": "white", **report}
        return api(f"POST matches/{match['id']}/report/", body, role="controller")

    return play_as


@pytest.mark.slow
def test_a_controller_that_keeps_forfeiting_is_paused_and_its_games_stay(play_as, api, pool):  # noqa: F811
    Recipient.objects.create(address="json://localhost")
    pool("gate", "a", "--against", "b", "--games", 100, "--manual")
    for _ in range(24):
        play_as("good")
    forfeited = 0
    while play_as("bad", fault="black"):
        forfeited += 1
    assert 5 <= forfeited <= 8
    bad, good = api("GET workers/")["results"]
    assert (bad["kind"], bad["state"], good["state"]) == ("controller", "paused", "live")
    assert f"{forfeited} of its last {forfeited} games" in bad["paused"]
    assert Event.objects.get(action="worker paused").subject == "worker bad"
    assert Notification.objects.get().title == "Worker bad is paused"
    assert Match.objects.valid().count() == 24 + forfeited

    assert api(f"POST workers/{bad['id']}/exclude/", {"reason": "hot"}) == {"games": forfeited}
    assert api(f"POST workers/{bad['id']}/exclude/", {"reason": "hot"}) == {"games": 0}
    score = strength_tests().get().test.state
    assert (score.games, score.new_forfeits + score.base_forfeits) == (24, 0)

    api(f"POST workers/{bad['id']}/drain/", {"undo": True})
    assert play_as("bad", fault="black")
    assert play_as("bad")
    assert_ledger_consistent()


def test_excluding_a_controller_spares_the_workers_on_a_host_of_its_name(play_as, api, pool):  # noqa: F811
    pool.schedule(2)
    play_as("box"), play_as("box:7")
    box = Worker.objects.get(name="box")
    assert api(f"POST workers/{box.pk}/exclude/", {"reason": "hot"}) == {"games": 1}
    assert dict(Match.objects.values_list("worker", "exclusion")) == {"box": "hot", "box:7": ""}


def test_a_name_is_not_shared_with_a_worker_or_with_another_users_games(api, pool):  # noqa: F811
    pool.schedule(2)
    Worker.objects.create(name="box:1", host="box", slots=1, last_seen=timezone.now())
    api("POST matches/claim/", {"worker": "box:1"}, 409)
    api("POST matches/claim/", {"worker": "gpu"}, role="controller")
    api("POST matches/claim/", {"worker": "gpu"}, 409, "operator")


def test_only_a_controller_that_leaves_with_a_game_is_lost(play_as, api, pool, monkeypatch):  # noqa: F811
    pool.schedule(3)
    play_as("done")
    for name in ("dead", "thinking"):
        api("POST matches/claim/", {"worker": name, "lease_seconds": 3600})
    earlier = timezone.now() - timedelta(minutes=5)
    Worker.objects.update(last_seen=earlier)
    Worker.objects.filter(name="dead").update(busy_until=earlier)
    monkeypatch.setattr(lost_workers, "WATCH_SECONDS", 0)
    lost_workers.SilenceTracker().look()
    assert [event.subject for event in Event.objects.filter(action="worker lost")] == [
        "worker dead"
    ]
    assert [worker.name for worker in Worker.objects.filter(stopped=False)] == ["thinking"]
