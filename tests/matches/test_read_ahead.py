"""Tests reading a large PGN file in a second process."""

import gzip
import os
import signal
import subprocess
import sys
from itertools import count, islice

import pytest

from matches.models import Match
from matches.transfer import pgn_file
from matches.transfer.read_ahead import in_second_process
from registry.errors import UnavailableError
from tests.matches import test_import
from tests.matches.test_import import game
from tests.registry.test_books import zipped
from tests.support import ROOT, assert_ledger_consistent

import_games = test_import.import_games


@pytest.fixture(autouse=True)
def _every_file_is_large(monkeypatch):
    """Make every import use the second process, however small its file is."""
    monkeypatch.setattr(pgn_file, "BYTES_FOR_TWO_PROCESSES", 0)


def process_ids():
    for _ in count():
        yield os.getpid()


def test_closing_the_generator_ends_the_second_process():
    items = in_second_process(process_ids())
    child = next(items)
    assert child != os.getpid()
    items.close()
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)


def test_a_killed_process_is_not_taken_for_the_end_of_the_items():
    items = in_second_process(process_ids())
    os.kill(next(items), signal.SIGKILL)
    with pytest.raises(UnavailableError, match="was killed"):
        list(islice(items, 10**7))


def test_the_second_process_does_not_outlive_the_first():
    script = """
import itertools, os
from matches.transfer.read_ahead import in_second_process
items = in_second_process(itertools.count())
next(items)
os._exit(0)"""
    # The output's pipe stays open, and `run` waits, for as long as either process lives.
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, timeout=60, check=True
    )
    assert not done.stderr


def test_an_archive_is_imported_with_its_remarks(import_games):
    unended = gzip.compress((game(round=2) + game(round=3).rstrip()[:-3]).encode())[:-8]
    output = import_games(
        zipped(**{"a.pgn": game(round=1), "b.pgn.gz": unended, "notes.doc": "text"})
    )
    assert "Imported 2 games" in output
    assert "Skipped 1 game: cut off at the end of the file.\n  b.pgn.gz line " in output
    assert "Not read from the archive: notes.doc." in output
    assert "The compressed data ends early." in output
    assert_ledger_consistent()


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("[oops\n1. e4 *\n", "line 1: [oops is not a tag"),
        ('[White "a"]\n[Black "b"]\n[Result "1-0"]\n0-1\n[a "b"]\n\0', "line 1: the Result tag"),
    ],
)
def test_the_first_fault_is_named_with_its_place_and_nothing_is_stored(import_games, text, problem):
    assert f"games: b.pgn: {problem}" in import_games(
        zipped(**{"a.pgn": game(), "b.pgn": text}), code=1
    )
    assert not Match.objects.exists()
