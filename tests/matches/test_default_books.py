"""Tests that chess tests default to the unbalanced book, and rating games to the balanced book."""

import io
import lzma

import pytest

from matches.models import Match, Run, Stage
from registry import book
from registry.models import Book, Pool
from registry.services import books
from tests.matches.play import finish, play_out, take
from tests.support import assert_ledger_consistent


@pytest.fixture
def chess_pool(trio):
    trio("pool", "update", "default", "--game", "chess", "--depth", 1)
    return trio


def start(arena, command):
    """Run `command` with --detach, and return its run."""
    return Run.objects.get(pk=arena.json(*command.split(), "--detach")["run_id"])


def book_of(match):
    """Return the name of the stored book that the match's opening is from."""
    played = match.group.book
    assert played is None or match.opening in books.openings_at(played, range(played.size))
    return played and played.name


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("compare a b --games 2", "built-in unbalanced"),
        ("gate a --against b --games 2", "built-in unbalanced"),
        ("compare a b --games 2 --book balanced", "built-in"),
        ("compare a b --games 2 --chess960", "built-in Chess960"),
        ("compare a b --games 2 --no-book", None),
        ("compare a b --games 2 --variant atomic", None),
        ("run --games 2", "built-in"),
        ("run --games 2 --book unbalanced", "built-in unbalanced"),
    ],
)
def test_which_book_is_played(chess_pool, command, name):
    chess_pool(*command.split(), "--detach")
    assert book_of(take()) == name


def test_a_pools_own_book_holds_for_its_tests(chess_pool):
    chess_pool("pool", "update", "default", "--book", "balanced")
    start(chess_pool, "compare a b --games 2")
    assert book_of(take()) == "built-in"


def test_a_test_gets_the_book_when_its_pool_turns_out_to_play_chess(trio):
    run = start(trio, "compare a b --games 2 --depth 1")
    assert "book" not in run.conditions
    Pool.objects.update(game="chess")
    match = take()
    assert book_of(match) == "built-in unbalanced"
    assert Run.objects.get().conditions["book"] == match.conditions["book"] == match.stage.book_id


@pytest.mark.parametrize(
    ("pools_flags", "name"), [((), "built-in"), (("--book", "unbalanced"), "built-in unbalanced")]
)
def test_the_fresh_games_after_a_gate_start_from_the_pools_book(chess_pool, pools_flags, name):
    chess_pool("pool", "update", "default", "--depth", 1, *pools_flags)
    gate = start(chess_pool, "gate a --against b --games 2")
    for _ in range(2):
        finish(take(), "a")
    fresh = take()
    assert (fresh.run.follows_gate.pk, book_of(fresh)) == (gate.pk, name)
    assert_ledger_consistent()


def test_asking_again_finds_the_gate_unless_another_book_is_named(chess_pool):
    command = "gate a --against b --games 2"
    gate = start(chess_pool, command)
    assert start(chess_pool, command) == start(chess_pool, f"{command} --book unbalanced") == gate
    assert start(chess_pool, f"{command} --book balanced") != gate


def test_a_test_of_an_earlier_release_keeps_the_balanced_book(chess_pool, monkeypatch):
    command = "gate a --against b --games 2"
    with monkeypatch.context() as earlier:
        earlier.setattr(books, "for_tests", lambda *_: None)
        gate = start(chess_pool, command)
        comparison = start(chess_pool, "compare a c --games 2")
    assert start(chess_pool, command) == gate
    assert start(chess_pool, f"{command} --book unbalanced") != gate
    play_out()
    chess_pool("extend", comparison.pk, "--games", 2, "--detach")
    assert Match.objects.filter(run=comparison).count() == 4
    assert {book_of(match) for match in Match.objects.filter(run=comparison)} == {"built-in"}
    assert "book" not in Stage.objects.get(run=comparison).conditions


def test_both_built_in_books_are_listed_where_chess_is_played(trio):
    assert trio.json("book", "list") == []
    trio("pool", "update", "default", "--game", "chess")
    assert [row["built_in"] for row in trio.json("book", "list")] == ["balanced", "unbalanced"]
    assert "balanced or unbalanced" in trio("run", "--book", "uho", code=2).err


def test_the_unbalanced_book_is_large_and_its_file_small(db, monkeypatch):
    monkeypatch.setattr(books, "lzma", lzma)
    stored = books.built_in_named("unbalanced")
    assert stored.size == len(set(books.openings_at(stored, range(stored.size)))) >= 65_000
    assert len(book.named("unbalanced")[1]) < 1_000_000


@pytest.mark.slow
@pytest.mark.parametrize("name", book.NAMES)
def test_a_book_that_is_stored_unchecked_would_pass_the_check_unchanged(db, monkeypatch, name):
    monkeypatch.setattr(books, "lzma", lzma)
    stored, file = books.built_in_named(name), io.BytesIO(book.named(name)[1])
    checked = books.distinct_openings(file, Book(name=name, game="chess"), None)
    assert list(checked) == books.openings_at(stored, range(stored.size))
