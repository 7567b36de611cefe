"""Tests that creating something locks only to write, and happens once for each idempotency key."""

import pytest
from django.db import connection

from matches import pairing
from matches.models import Match
from matches.services.runs import progress
from registry.models import Event
from registry.services import books, digests, engines
from tests.support import TESTER, assert_ledger_consistent

KEY = {"Idempotency-Key": "k"}
CREATIONS = [
    ("batches/", {"games": 2}, 201),
    ("runs/", {"games": 2}, 201),
    ("gates/", {"candidate": "a", "against": "b", "games": 2}, 201),
    ("pools/", {"name": "new"}, 201),
    ("engines/", {"id": "new", "command": "new"}, 201),
    ("matches/claim/", {"worker": "w"}, 200),
]


class DeathError(BaseException):
    """A simulated death of the server's process, which `except Exception` does not catch."""


@pytest.fixture
def slow_calls(pool, tmp_path, monkeypatch):
    """Return a set that collects each slow function's name and whether it ran in a transaction."""
    (tmp_path / "net").write_text("weights")
    pool("register", "d", "--command", "./d", "--artifact", "net")
    pool("pool", "update", "default", "--reset-conditions")
    # A tiny book replaces the built-in book, which is slow to read.
    monkeypatch.setattr("registry.book.for_chess", lambda _: ("built-in", b"1. e4\n1. d4"))
    taken, depth = set(), len(connection.atomic_blocks)

    def spy(module, name):
        real = getattr(module, name)

        def step(*arguments, **named):
            taken.add((name, len(connection.atomic_blocks) > depth))
            return real(*arguments, **named)

        monkeypatch.setattr(module, name, step)

    for module, name in (
        (digests, "of"),
        (books, "load"),
        (pairing, "plan"),
        (progress, "advance"),
    ):
        spy(module, name)
    return taken


@pytest.mark.parametrize("key", [{}, KEY], ids=["plain", "keyed"])
def test_nothing_is_hashed_parsed_paired_or_advanced_in_a_transaction(api, slow_calls, key):
    def post(route, body, status):
        api(f"POST {route}", body, status, **dict.fromkeys(key, route))

    post("batches/", {"games": 1, "engine": "d"}, 201)
    api(f"POST batches/{Match.objects.get().batch_id}/abort/")
    post("runs/", {"games": 1, "engine": "d"}, 201)
    post("gates/", {"candidate": "d", "against": "a", "games": 2}, 201)
    post("pools/", {"name": "new", "game": "chess"}, 201)
    post("matches/claim/", {"worker": "w"}, 200)
    assert slow_calls == {("of", False), ("load", False), ("plan", False), ("advance", False)}


def test_a_command_or_a_form_does_no_slow_work_in_a_transaction(pool, browser, slow_calls):
    pool.schedule(1, "--engine", "d")
    pool("abort", "batch")
    form = {"apply": "", "form_key": "k", "games": 1, "pool": "default", "engine": "d"}
    browser("operator").post("/admin/matches/run/actions/start_run/", form)
    assert Match.objects.unfinished().count() == 1
    assert slow_calls == {("of", False), ("load", False), ("plan", False), ("advance", False)}


@pytest.mark.parametrize("route", ["batches/", "runs/"])
def test_an_engine_that_is_disabled_during_pairing_gets_no_game(api, monkeypatch, route):
    plan, plans = pairing.plan, []

    def disable_meanwhile(*arguments, **named):
        plans.append(plan(*arguments, **named))
        # A run pairs once to check the request, and then for its first wave.
        if len(plans) == (2 if route == "runs/" else 1):
            engines.update("a", enabled=False, actor=TESTER)
        return plans[-1]

    monkeypatch.setattr(pairing, "plan", disable_meanwhile)
    api(f"POST {route}", {"games": 3} | ({"batch_size": 3} if route == "runs/" else {}), 201)
    assert (Match.objects.count(), Match.objects.involving("a").count()) == (3, 0)


def traces():
    """Return the numbers of events and of leased matches. Each creation changes at least one."""
    return Event.objects.count(), Match.objects.leased().count()


@pytest.mark.parametrize(("route", "body", "status"), CREATIONS)
def test_a_repeat_creates_nothing_after_the_server_died_before_answering(
    api, monkeypatch, route, body, status
):
    def die(*_):
        raise DeathError

    api("POST batches/", {"games": 2, "rated": False}, 201)
    before = traces()
    with monkeypatch.context() as patch:
        patch.setattr("arena.api.idempotency._first_body", die)
        with pytest.raises(DeathError):
            api(f"POST {route}", body, status, **KEY)
    made = traces()
    assert made != before
    answer = api(f"POST {route}", body, status, **KEY)
    assert answer.get("id", answer.get("name"))
    assert api(f"POST {route}", body, status, **KEY) == answer
    assert traces() == made


@pytest.mark.parametrize(("route", "body", "status"), [*CREATIONS[:4], CREATIONS[5]])
def test_of_two_calls_that_both_find_their_key_unused_one_creates(api, route, body, status):
    api("POST batches/", {"games": 2, "rated": False}, 201)
    twin, monkeypatch = {}, pytest.MonkeyPatch()

    def overtaken(_once):
        monkeypatch.undo()
        twin.update(answer=api(f"POST {route}", body, status, **KEY), traces=traces())

    monkeypatch.setattr("arena.services.idempotency.IdempotencyKey.earlier", overtaken)
    assert api(f"POST {route}", body, status, **KEY) == twin["answer"]
    assert traces() == twin["traces"]
    assert_ledger_consistent()
