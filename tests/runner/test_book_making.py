"""Tests making an opening book with an engine, by the command and as an order for a worker."""

# ruff: noqa: F811 (fixtures are imported, and used)
import lzma
import shlex
import sys
from random import Random

import chess
import chess.engine
import pytest
from django.utils import timezone
from django_q.models import OrmQ
from django_q.tasks import async_task, result

from registry import book
from registry.models import Book, BookOrder
from runner.books import making, sources
from runner.models import Worker
from runner.services import book_making
from tests.arena.api.conftest import api  # noqa: F401
from tests.arena.conftest import act, browser  # noqa: F401
from tests.matches.conftest import pool  # noqa: F401
from tests.support import ROOT, mock, program, wait_until

ORDER = {"engine": "e", "count": 20, "genfens": True}


def register(arena, fault="sound"):
    """Register the engine e, which supports `genfens` and has the given `fault`."""
    command = shlex.join([sys.executable, "-S", str(ROOT / "tests/engines/genfens.py"), fault])
    arena("register", "e", "--command", command)


def make_book(arena, path, *flags):
    """Make a book with engine e, write it to `path`, and return its lines."""
    arena("book", "make", "--engine", "e", "--output", path, *flags)
    return path.read_text().splitlines()


@pytest.fixture
def standing_worker(db, monkeypatch):
    """Create a worker's row without any process. The test carries out the orders itself."""
    monkeypatch.setattr("os.nice", lambda _: 0)
    Worker.objects.create(name="w", host="h", slots=1, last_seen=timezone.now())


def test_random_plies_follow_as_many_moves_as_asked():
    fens = list(sources.random_plies(chess.Board(), [1, 2, 1, 3], Random(1)))
    assert [chess.Board(fen).ply() for fen in set(fens)] == [4] * 6


def test_genfens_openings_in_the_range_are_stored_and_written(arena, mark, tmp_path):
    register(arena)
    fens = make_book(arena, tmp_path / "a.epd", "--count", 40, "--genfens", "--name", "mine")
    assert len(set(fens)) == 40
    assert not any(chess.Board(fen).piece_type_at(chess.E2) == chess.PAWN for fen in fens)
    [stored] = arena.json("book", "add", "a.epd")
    assert (stored["name"], stored["size"], Book.objects.count()) == ("mine", 40, 1)


@pytest.mark.slow
@pytest.mark.parametrize(("plies", "favoured"), [(10, chess.WHITE), (7, chess.BLACK)])
def test_the_seed_decides_the_book_and_the_jobs_do_not(arena, mark, tmp_path, plies, favoured):
    arena("register", "e", "--command", program("stockfish"), "--option", "Hash=1")
    flags = ("--count", 8, "--depth", 5, "--plies", plies)
    fens = make_book(arena, tmp_path / "a.epd", *flags)
    assert make_book(arena, tmp_path / "b.epd", *flags, "--jobs", 3) == fens
    assert make_book(arena, tmp_path / "c.epd", *flags, "--seed", 2) != fens
    with chess.engine.SimpleEngine.popen_uci(program("stockfish")) as stockfish:
        stockfish.configure({"Hash": 1})
        for board in map(chess.Board, fens):
            found = stockfish.analyse(board, chess.engine.Limit(depth=5), game=object())
            assert board.ply() == plies
            assert 90 <= found["score"].pov(favoured).score() <= 150


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("crashes", "exited with code 3 in the position"),
        ("no-score", "gave no score"),
        ("few", "with 3 openings and then exited"),
        ("illegal", "printed `8/8/8/8 w`, which is not standard chess"),
        pytest.param("stalls", "and then gave none for 1 s", marks=pytest.mark.slow),
    ],
)
def test_an_engine_that_fails_is_named_with_its_fault(arena, mark, monkeypatch, fault, message):
    monkeypatch.setattr(sources, "GENFENS_SECONDS", 1 if fault == "stalls" else 15)
    register(arena, fault)
    assert message in arena.refused("book", "make", "--engine", "e", "--count", 9, "--genfens")
    assert not Book.objects.exists()


def test_an_engine_without_genfens_is_told_so(arena, mark):
    arena("register", "e", "--command", mock())
    output = arena.refused("book", "make", "--engine", "e", "--count", 9, "--genfens")
    assert "e seems to have no genfens" in output


@pytest.mark.parametrize(
    "flags", ["--min-score 500 --max-score 600 --plies 2", "--genfens --genfens-args 5"]
)
def test_a_search_that_finds_too_few_ends(arena, mark, monkeypatch, flags):
    monkeypatch.setattr(making, "MAX_FRUITLESS_POSITIONS", 10)
    register(arena)
    output = arena.refused("book", "make", "--engine", "e", "--count", 9, *flags.split())
    assert "of 9 openings were found" in output


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--count 0", "--count must be from 1"),
        ("--min-score 200", "above --max-score"),
        ("--depth 3 --nodes 9", "only one of"),
        ("--genfens --plies 4", "--plies has no effect"),
        ("--genfens-args x", "no effect without --genfens"),
        ("--output nowhere/a.epd", "cannot be written"),
        ("--engine z", "z"),
        ("", "./a was not found"),
    ],
)
def test_bad_requests_are_refused(trio, flags, message):
    assert message in trio.refused("book", "make", "--engine", "a", "--count", 5, *flags.split())


def test_an_order_needs_a_maintainer_and_a_worker(api, pool):
    register(pool)
    api("POST book-orders/", ORDER, 403, role="operator")
    assert "No worker" in api("POST book-orders/", ORDER, 409)["detail"]
    assert not BookOrder.objects.exists()


def test_an_order_is_taken_once_and_ends_with_its_book(api, pool, standing_worker):
    register(pool)
    order, again = (api("POST book-orders/", ORDER, 201, **{"Idempotency-Key": "k"}) for _ in "12")
    assert (order["status"], order["book"], again) == ("queued", None, order)
    book_making.carry_out(order["id"])
    done = api(f"GET book-orders/{order['id']}/", role="viewer")
    assert (done["status"], done["found"], Book.objects.get(pk=done["book"]).size) == (
        "finished",
        20,
        20,
    )
    api(f"POST book-orders/{order['id']}/cancel/", status=409)


def test_the_site_shows_why_an_order_failed(act, pool, browser, standing_worker):
    register(pool, "no-score")
    assert "waits for a worker" in act(Book, "make", **ORDER)
    book_making.carry_out(number := BookOrder.objects.get().pk)
    page = browser("viewer").get(f"/admin/registry/bookorder/{number}/change/").text
    assert "e gave no score" in page
    assert f"Book order {number}" in browser("viewer").get("/admin/registry/book/").text


def test_an_order_whose_task_has_died_fails(api, pool, standing_worker):
    register(pool)
    api("POST book-orders/", ORDER, 201)
    OrmQ.objects.all().delete()
    [order] = api("GET book-orders/")["results"]
    assert (order["status"], "has died" in order["message"]) == ("failed", True)


@pytest.mark.slow
def test_a_worker_makes_books_beside_its_other_tasks_and_drops_a_cancelled_one(
    shell, api, pool, settings, monkeypatch
):
    monkeypatch.setenv("ARENA_SECRET_KEY", settings.SECRET_KEY)
    register(pool)
    pool("register", "sf", "--command", program("stockfish"))
    worker = shell.start("qcluster")
    wait_until(Worker.objects.standing().exists, "the worker")
    endless = api("POST book-orders/", {"engine": "sf", "count": 10**6, "depth": 4}, 201)
    small = api("POST book-orders/", ORDER, 201)
    wait_until(lambda: api(f"GET book-orders/{endless['id']}/")["status"] == "running", "a start")
    assert result(async_task("builtins.len", "abc"), wait=60_000) == 3
    assert api(f"POST book-orders/{endless['id']}/cancel/")["status"] == "cancelled"
    number = wait_until(lambda: api(f"GET book-orders/{small['id']}/")["book"], "the book", 180)
    assert [one.pk for one in Book.objects.exclude(name__startswith="built-in")] == [number]
    worker.stop()


@pytest.mark.slow
def test_the_command_in_the_docs_makes_the_unbalanced_book(arena, monkeypatch):
    """Only the first openings are made, because all of them take a quarter of an hour."""
    arena("register", "e", "--command", program("stockfish"), "--option", "Hash=1")
    real, first = making._parts, []

    def some_parts(job, request):
        for found, tried in real(job, request):
            first.extend(found)
            if len(first) > 50:
                raise making.InvalidError("enough")
            yield found, tried

    monkeypatch.setattr(making, "_parts", some_parts)
    flags = "--count 65536 --depth 6 --min-score 80 --max-score 160"
    arena.refused("book", "make", "--engine", "e", *flags.split())
    shipped = lzma.decompress(book.named("unbalanced")[1]).decode().splitlines()
    assert list(dict.fromkeys(first))[:40] == shipped[:40]


@pytest.mark.slow
def test_a_commit_is_built_for_its_book(arena, tiny):
    arena("source", "add", "mine", "--repo", tiny, "--build", "make EXE={out}")
    output = arena.refused("book", "make", "--engine", "mine@main", "--count", 1, "--genfens")
    assert "mine@" in output
    assert "seems to have no genfens" in output
