"""Tests of pools whose game is defined by a maintainer's own Python file."""

import hashlib
import sys

import pyspiel
import pytest
from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile

from arena.admin import boards
from registry.formats import text_records
from registry.games import openspiel
from registry.models import Pool
from runner.games.errors import MissingError, RefereeError
from runner.services import jobs
from tests.arena.api.conftest import api  # noqa: F401 (a fixture)
from tests.runner.games.conftest import engines, play  # noqa: F401 (fixtures)
from tests.runner.games.test_openspiel import agent
from tests.support import AGENTS, ROOT, slow

# ruff: noqa: F811

NIM = (ROOT / "docs/examples/nim.py").read_text()
GAME = "openspiel:my_nim(stones=9)"
# The same game with the opposite winner.
MISERE = NIM.replace("if self.mover == 1 else", "if self.mover == 0 else")
# The line of the game's code that applies a move. Tests insert failures there.
TAKE = "        self.stones -= action + 1\n"


@pytest.fixture
def write_code(tmp_path):
    """Return a function that writes a game's code to a file, and returns the file's path."""

    def write_code(text=NIM):
        (tmp_path / "nim.py").write_text(text)
        return tmp_path / "nim.py"

    return write_code


@pytest.fixture
def create_pool(arena, write_code):
    """Return a function that creates a pool, and returns its game's name with the code's hash."""

    def create_pool(name="nim", text=NIM, game=GAME):
        arena("pool", "create", name, "--game", game, "--game-code", write_code(text))
        return Pool.objects.get(name=name).game

    return create_pool


@pytest.fixture
def play_nim(play, engines):
    """Return a function that plays a game between two agents that take one stone at a time."""
    engines.poller.fetch = jobs.fetch
    return lambda game, **more: play(
        agent("First"), agent("First"), game=game, **{"no_book": True} | more
    )


def test_two_pools_play_their_own_code_under_one_name_in_other_processes(create_pool, play_nim):
    usual, misere = create_pool(), create_pool("misere", "print('loading')\n" + MISERE)
    played = [play_nim(game) for game in (usual, misere, usual)]
    assert [one.outcome.result for one in played] == ["white", "black", "white"]
    with boards._poller():
        steps = boards.text_steps(misere, played[1].text)
    assert (steps[1].placement, steps[1].label, len(steps)) == ("oooooooo (8)", "1. take 1", 10)
    assert "my_nim" not in pyspiel.registered_names()
    assert "arena_game" not in sys.modules


@pytest.mark.slow
def test_its_random_openings_follow_the_seed_and_one_process_serves_all_games(
    create_pool, play_nim, engines
):
    game = create_pool(game="openspiel:my_nim(stones=30)")
    lines, processes = [], set()
    for seed in (1, 1, 2):
        lines.append(text_records.play_in(play_nim(game, seed=seed, no_book=False).text))
        processes.add(engines.poller.residents[game].process)
    assert lines[0] == lines[1] != lines[2]
    assert len(processes) == 1


@pytest.mark.slow
@pytest.mark.parametrize("games", ["compare a b", "selfplay a"])
def test_a_changed_file_is_refused_once_there_are_games_and_the_same_changes_nothing(
    arena, create_pool, write_code, games
):
    create_pool(text=MISERE)
    arena("pool", "update", "nim", "--game-code", write_code())
    for id in "ab":
        arena("register", id, "--agent", f"{AGENTS}:First", "--pool", "nim")
    arena(*games.split(), "--games", 2, "--detach")
    arena("pool", "update", "nim", "--game", GAME, "--game-code", write_code())
    arena("pool", "update", "nim", "--game", GAME)
    refusal = arena.refused("pool", "update", "nim", "--game-code", write_code(MISERE))
    assert "other rules must not mix" in refusal
    [stored] = arena.json("pool", "list")
    assert (stored["game"], stored["game_code"]) == (GAME, hashlib.sha256(NIM.encode()).hexdigest())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1\nraise KeyError('board')", "its code raised KeyError: 'board' (line 2)"),
        (NIM.replace('"my_nim"', '"other"'), "registers other, and it must register my_nim"),
        slow("def broken(:", "raised SyntaxError: invalid syntax (line 1)"),
        slow("import helpers", "can import only installed packages"),
        slow("import sys; sys.exit(0)", "raised SystemExit"),
        slow("import os; os._exit(0)", "crashes Python"),
        slow("", "registers no game"),
        slow("while True: print('x' * 999)", "takes over 3 s"),
        slow(NIM.replace(TAKE, "        1 / 0\n"), "raised ZeroDivisionError"),
        slow(NIM.replace("ZERO_SUM", "GENERAL_SUM"), "not zero-sum"),
        slow(
            "import itertools; sizes = itertools.count(40)\n"
            + NIM.replace("game.stones, 0", "next(sizes) ** 2 % 97, 0"),
            "the same actions lead to different states",
        ),
        pytest.param("#" * 2**21, "limit of 1 MB", id="large"),
    ],
    ids=lambda text: text[:20],
)
def test_a_file_that_cannot_be_played_is_refused_with_the_cause(
    arena, write_code, tmp_path, monkeypatch, text, message
):
    if "takes over" in message:
        monkeypatch.setattr(openspiel, "SECONDS", 3)
    (tmp_path / "helpers.py").touch()
    assert message in arena.refused(
        "pool", "create", "nim", "--game", GAME, "--game-code", write_code(text)
    )
    assert not Pool.objects.filter(name="nim").exists()


def test_code_needs_a_game_of_openspiel(arena, write_code):
    assert "--game openspiel:NAME" in arena.refused(
        "pool", "create", "x", "--game-code", write_code()
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("failure", "message"),
    [("1 / 0", "raised ZeroDivisionError"), ("__import__('time').sleep(99)", "no answer in 2 s")],
)
def test_code_that_fails_in_play_blames_no_agent_and_spoils_no_later_game(
    create_pool, play_nim, tmp_path, failure, message
):
    switch = tmp_path / "fail"
    fails = f"        if __import__('os').path.exists({str(switch)!r}): {failure}\n"
    game = create_pool(text=NIM.replace(TAKE, fails + TAKE))
    switch.touch()
    with pytest.raises(RefereeError, match=f"The game's code failed.*{message}"):
        play_nim(game, move_deadline=2 if "sleep" in failure else 60)
    switch.unlink()
    assert play_nim(game).outcome.result == "white"


@pytest.mark.slow
def test_an_error_in_an_agents_process_names_the_line_of_the_games_code(create_pool, play_nim):
    legal = "        return list(range(min(MOST_TAKEN"
    fails = "        if self.stones == 5 and 'agent_host' in sys.argv[0]: json.loads('pile')\n"
    text = "import json, sys\n" + NIM.replace(legal, fails + legal)
    line = text.splitlines(keepends=True).index(fails) + 1
    outcome = play_nim(create_pool(text=text)).outcome
    assert outcome.fault == "white"
    assert f"raised JSONDecodeError in line {line} of the game's code: Expecting" in outcome.reason


@pytest.mark.slow
def test_a_host_that_cannot_get_the_file_declines_the_game(play_nim):
    with pytest.raises(MissingError, match="the game's code cannot be had"):
        play_nim(f"{GAME}@{'0' * 64}")


@pytest.mark.slow
def test_books_and_probes_use_the_code(arena, create_pool, tmp_path):
    create_pool()
    (tmp_path / "book.txt").write_text("0 1\n2 2 2\n")
    assert arena.json("book", "add", tmp_path / "book.txt", "--pool", "nim")[0]["size"] == 1
    arena("register", "a", "--agent", f"{AGENTS}:First", "--pool", "nim")
    assert "It moved" in arena("probe", "a").out


@pytest.mark.slow
def test_the_api_and_the_site_take_the_file(api, act, create_pool):
    sha256 = create_pool().partition("@")[2]
    body = {"name": "api", "game": GAME, "game_code": sha256}
    assert api("POST pools/", body, 201)["game_code"] == sha256
    upload = SimpleUploadedFile("nim.py", MISERE.encode())
    assert "my_nim(stones=9) (OpenSpiel, code " in act(
        Pool, "create", name="site", game=GAME, game_code=upload
    )
    assert Pool.objects.get(name="site").game.endswith(hashlib.sha256(MISERE.encode()).hexdigest())


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_a_backup_says_so_if_the_code_is_lost(arena, create_pool, tmp_path):
    sha256 = create_pool().partition("@")[2]
    arena("backup", tmp_path / "whole.zip")
    (settings.ARENA_HOME / "store" / sha256).unlink()
    assert "the game's code of pool nim" in arena.refused("backup", tmp_path / "lacking.zip")
