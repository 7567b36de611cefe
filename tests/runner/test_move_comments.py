# ruff: noqa: F811 (a fixture is imported, and used)
"""Tests the move comments with nodes, time left and the PV in exported PGN."""

import io
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import chess.pgn
import pytest

from matches.models import Match
from registry.formats import move_comments
from runner.games import referee
from runner.games.process import transcript
from runner.job import Limit
from runner.worker import speed
from tests.arena.admin.pages import listing
from tests.arena.api.conftest import api  # noqa: F401
from tests.arena.conftest import browser, pool  # noqa: F401
from tests.engines import python_engine
from tests.matches.play import finish, start, take
from tests.runner.games.conftest import engines, play, player  # noqa: F401
from tests.support import mock, program

# This engine plays the first legal move, and its PV begins with that move.
CARELESS = python_engine("careless.py")


def commented(played, *wanted):
    """Export `played` with the `wanted` comments, and return its moves as python-chess nodes."""
    text = move_comments.pgn_of("", played.sheet.dumps(), played.log, wanted)
    game = chess.pgn.read_game(io.StringIO(text))
    assert not game.errors
    return list(game.mainline())


def field(node, name):
    """Return the value of `name` in the comment of `node`, or None if the comment lacks it.

    For the comment `0.00/3 0.250s, tl=8.750s, pv="a2a3"`, tl is `8.750` and pv is `a2a3`.
    """
    found = re.search(rf', {name}="?([^,"]*?)(?:s?(?:,|$)|")', node.comments[0])
    return found and found[1]


@pytest.mark.parametrize("factor", [None, 1.237])
@pytest.mark.parametrize(
    ("white", "black"), [("2/5+0.1", "7"), ("0+3", "0+3"), ("0.001", "1/0.002+0.001")]
)
def test_the_time_left_is_what_the_engines_were_told(play, monkeypatch, white, black, factor):
    if factor:
        unscaled = referee.play
        monkeypatch.setattr(referee, "play", lambda job, e: unscaled(speed.scaled(job, factor), e))
    seats = [player(mock("--think", 0.005), limit=Limit(tc=tc)) for tc in (white, black)]
    played = play(*seats, time_margin=5000)
    sent_clocks = re.findall(r"< go wtime (\d+) btime (\d+)", played.log)[1:]
    left = [round(1000 * float(field(node, "tl"))) for node in commented(played, "timeleft")]
    assert len(left) == 7
    # A clock is sent in whole milliseconds, rounded down, and is never sent as less than 1.
    expected = [int(clocks[ply % 2]) for ply, clocks in enumerate(sent_clocks)]
    assert left[:-1] == pytest.approx(expected, abs=1)


def test_only_a_side_with_a_clock_has_time_left(play):
    played = play(player(mock(), limit=Limit(tc="9")), limit=Limit(movetime=900))
    assert [bool(field(n, "tl")) for n in commented(played, "timeleft")][:4] == [True, False] * 2


def test_each_move_has_its_own_pv_and_a_book_move_none(play):
    played = play(CARELESS, CARELESS, opening="startpos moves e2e4", max_actions=6)
    book, *searched = commented(played, *move_comments.CHOICES)
    assert book.comments == ["book"]
    assert [field(node, "pv") for node in searched] == [node.uci() for node in searched]
    assert not any(field(node, "n") or field(node, "tl") for node in searched)


def test_a_log_without_its_middle_gives_no_move_the_pv_of_another(play, monkeypatch):
    monkeypatch.setattr(transcript, "HEAD_LINES", 27)
    monkeypatch.setattr(transcript, "TAIL_LINES", 19)
    nodes = commented(play(CARELESS, CARELESS, max_actions=10), "pv")
    has_pv = [node for node in nodes if field(node, "pv")]
    assert {nodes[0], nodes[-1]} <= set(has_pv) < set(nodes)
    assert [field(node, "pv")[:4] for node in has_pv] == [node.uci() for node in has_pv]


@pytest.mark.parametrize(
    ("info", "pv"),
    [
        ('pv e2e4 "}[Result e7e5', "e2e4"),
        ("string pv e2e4", None),
        ("pv " + "a7a8q " * 100, " ".join(["a7a8q"] * 28)),
    ],
    ids=["hostile", "remark", "long"],
)
def test_only_whole_moves_enter_a_comment(play, info, pv):
    played = play(mock("--score", f"cp 1000 {info}"), max_actions=2)
    assert field(commented(played, "pv")[0], "pv") == pv


@pytest.fixture
def stored(pool, play):
    """Store a game on a clock and a game that was reported as PGN text. Return the first match."""
    start(2)
    played, match = play(player(mock(), name="other"), limit=Limit(tc="9")), take()
    sheet = replace(played.sheet, columns=played.sheet.columns | {"microseconds": "250000\t" * 7})
    finish(match, "white", record="", sheet=sheet, log=played.log)
    finish(take(), "white", record="1. d4 {mine} 1-0")
    return match


FULL = '1. e4 {0.00/3 0.250s, tl=8.750s, n=40, pv="a2a3"}'


def test_the_command_adds_what_is_asked_for(pool, stored):
    assert "1. e4 {0.00/3 0.250s} e5" in pool("export").out
    assert "1. e4 {0.00/3 0.250s, n=40} e5" in pool("export", "--comments", "nodes").out
    full = pool("export", "--comments", "all").out
    assert FULL in full
    assert "1. d4 {mine}" in full
    assert "Choose among nodes, timeleft, pv" in pool.refused("export", "--comments", "depth")
    assert "Only PGN" in pool.refused("export", "--comments", "pv", "--format", "csv")


def test_the_api_and_the_site_add_them_too(api, browser, stored):
    assert FULL.encode() in api("GET export/?comments=pv,nodes,timeleft").getvalue()
    api("GET export/?comments=pv&format=csv", status=400)
    client, chosen = browser("viewer"), {"action": "download_full", "_selected_action": stored.pk}
    assert FULL.encode() in client.post(listing(Match), chosen).getvalue()
    assert FULL.encode() in client.get(f"{listing(Match)}{stored.pk}/full-pgn/").getvalue()


def test_pgn_extract_and_the_import_read_the_export(pool, stored):
    Path("games.pgn").write_text(pool("export", "--comments", "all").out)
    checked = subprocess.run(
        [program("pgn-extract"), "-r", "games.pgn"], capture_output=True, text=True, check=True
    )
    assert "2 games matched out of 2" in checked.stderr
    pool("pool", "create", "other")
    aliases = [word for id in "abc" for word in ("--alias", f"{id}=old-{id}")]
    pool("import", "games.pgn", "--pool", "other", *aliases)
    assert FULL in pool("export", "--pool", "other").out
