"""Tests of holding a batch open and correcting its results and records, in each interface."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from matches.models import Batch, Match, RatingChange
from registry.models import Engine, Event
from tests.arena.api.conftest import api  # noqa: F401 (a fixture)
from tests.matches.play import finish, start, strength_tests, take
from tests.support import assert_ledger_consistent

# ruff: noqa: F811 (a fixture is imported, and used)


def pgn(white="?", black="?", moves="1. e4 1-0"):
    return f'[White "{white}"]\n[Black "{black}"]\n\n{moves}'


def stored(match):
    """Return the result and the reported PGN that the database has for `match`."""
    return Match.objects.values_list("result", "record__given_pgn").get(pk=match.pk)


@pytest.fixture
def match(pool):
    """Return the only match of a held batch, between a and b. The pool also has c and d."""
    pool("disable", "c")
    pool.schedule(1)
    Batch.objects.update(keep_open=True)
    pool("register", "d", "--command", "./d", "--name", "Delta 2")
    return Match.objects.get()


@pytest.fixture(params=["command", "api", "site"])
def send(request, pool, api, act, tmp_path):
    """Return a function that reports or corrects a match, and returns the text of the answer.

    A test that uses this fixture runs once for each interface.
    """

    def send(verb, match, result, record, *, refused=False):
        if request.param == "site":
            upload = SimpleUploadedFile("g", record.encode())
            return act(match, verb, result=result, pgn=upload, reason="a slip")
        if request.param == "api":
            body = {"result": result, "record": record, "reason": "a slip"}
            answer = api(f"POST matches/{match.pk}/{verb}/", body, None, "operator")
            assert (answer.status_code != 200) == refused
            return answer.text
        (tmp_path / "g").write_text(record)
        done = pool(verb, match.pk, result, "--pgn", "g", "--reason", "a slip", code=int(refused))
        return done.out + done.err

    return send


def test_a_record_of_other_engines_of_the_pool_is_refused(match, send):
    for names in (("c", "delta 2"), (match.white_id, "c"), ("d", match.white_id)):
        refusal = send("report", match, "white", pgn(*names), refused=True)
        assert f"another game: {names[0]} as White and {names[1]} as Black" in refusal
    assert stored(match) == ("", None)
    send("report", match, "white", right := pgn(match.white_id, match.black_id))
    assert "another game" in send("correct", match, "white", pgn("c", "d"), refused=True)
    assert stored(match) == ("white", right)


@pytest.mark.parametrize(
    "names", [("c", "Toga II"), ("c", "c"), ("Stockfish 15.1", "d"), ("x", "y"), ("Twin", "Twin 2")]
)
def test_names_that_the_right_engines_may_have_announced_are_taken(pool, match, api, names):
    """A clone announces its parent's name, and an imported player may have a real engine's name."""
    pool("pool", "create", "other", "--game", "chess", "--no-book")
    for id in "xy":
        pool("register", id, "--command", f"./{id}", "--pool", "other")
    ratings = {"rating": 1500, "initial_rating": 1500}
    Engine.objects.create(id="Stockfish 15.1", pool=match.pool, enabled=False, **ratings)
    Engine.objects.filter(pk__in=(match.white_id, "c")).update(name="Twin")
    Engine.objects.filter(pk=match.black_id).update(name="Twin 2")
    api(f"POST matches/{match.pk}/report/", {"result": "white", "record": pgn(*names)})
    assert stored(match) == ("white", pgn(*names))


def test_a_wrong_record_is_replaced_while_the_result_stays(match, send):
    send("report", match, "white", pgn())
    before = Match.objects.get().fingerprint
    right = pgn(moves="1. d4 1-0")
    assert "Replace it with" in send("report", match, "white", right, refused=True)
    assert "contradicts" in send("correct", match, "white", "1. d4 0-1", refused=True)
    send("correct", match, "white", right)
    assert stored(match) == ("white", right)
    assert Match.objects.get().fingerprint not in (None, before)
    logged = Event.objects.values_list("action", "subject", "reason").first()
    assert logged == ("correct record", f"match {match.pk}", "a slip")
    assert "already" in send("correct", match, "white", right, refused=True)
    assert_ledger_consistent()


def test_a_wrong_result_leads_to_its_correction(pool, match, send):
    send("report", match, "white", pgn())
    refusal = send("report", match, "black", "1. d4 0-1", refused=True)
    assert "change it with" in refusal
    send("correct", match, "black", "1. d4 0-1")
    pool("finalize", match.batch_id)
    assert pool.ratings()[match.black_id] == 1516
    assert "is finalized" in send("correct", match, "white", pgn(), refused=True)
    assert_ledger_consistent()


def test_correcting_only_the_record_keeps_how_the_game_ended(pool, api):
    start(2)
    finish(match := take(), "white", record="1. e4 1-0", termination="crash", fault="black")
    pool("correct", match.pk, "--drop-record", "--reason", "not this game")
    assert stored(match) == ("white", "")
    found = api(f"POST matches/{match.pk}/correct/", {"pgn": "1. d4 1-0", "reason": "found it"})
    assert (found["pgn"], found["termination"], found["fault"]) == ("1. d4 1-0", "crash", "black")
    assert_ledger_consistent()


def test_a_correction_that_is_unclear_changes_nothing(pool, match, api):
    route = f"POST matches/{match.pk}/correct/"
    assert "no result to correct" in pool.refused("correct", match.pk, "draw", "--reason", "x")
    api(f"POST matches/{match.pk}/report/", {"result": "white", "record": pgn()})
    assert "--drop-record" in pool.refused("correct", match.pk, "draw", "--reason", "x")
    assert "`drop_record`" in api(route, {"result": "draw", "reason": "x"}, 400)["detail"]
    api(route, {"record": "1. d4 1-0", "drop_record": True, "reason": "x"}, 400)
    api(route, {"record": "1. d4 1-0"}, 400)
    api(route, {"record": " ", "reason": "x"}, 409)
    assert stored(match) == ("white", pgn())


def test_a_gate_counts_a_pair_that_its_right_records_show_to_be_no_repeat(pool, api):
    pool("gate", "a", "--against", "b", "--games", 8, "--manual")
    ids = [match["id"] for match in pool.json("pending")[:4]]
    for id in ids:
        api(f"POST matches/{id}/report/", {"result": "white", "record": "1. e4 1-0"})
    assert strength_tests().get().test.state.repeats == 2
    for id in ids[2:]:
        api(f"POST matches/{id}/correct/", {"record": "1. d4 1-0", "reason": "wrong file"})
    assert strength_tests().get().test.state.repeats == 0
    assert_ledger_consistent()


@pytest.mark.parametrize("way", ["hold", "schedule --hold", "report --no-auto-finalize"])
def test_a_command_holds_a_batch_until_the_hold_is_undone(pool, way):
    [match] = pool.schedule(1, *(["--hold"] if way == "schedule --hold" else []))
    if way == "hold":
        assert "stays open" in pool("hold", match["batch_id"]).out
    pool.win(match, "draw", *(["--no-auto-finalize"] if way.startswith("report") else []))
    assert (Batch.objects.get().status, RatingChange.objects.count()) == ("open", 0)
    pool("hold", match["batch_id"], "--undo")
    assert Batch.objects.get().status == "finalized"
    assert "is finalized" in pool.refused("hold", match["batch_id"])
    assert_ledger_consistent()


@pytest.mark.parametrize("at_once", [True, False])
def test_the_api_holds_a_batch_until_the_hold_is_undone(api, at_once):
    batch = api("POST batches/", {"games": 1, "hold": at_once}, 201, "operator")
    route = f"POST batches/{batch['id']}/hold/"
    assert batch["hold"] is at_once
    if not at_once:
        assert api(route, role="operator")["hold"]
    api(f"POST matches/{batch['matches'][0]['match_id']}/report/", {"result": "draw"})
    assert Batch.objects.get().status == "open"
    assert api(route, {"undo": True})["status"] == "finalized"
    api(route, status=409)
