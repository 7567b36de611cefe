"""Tests that the site probes an engine before registering it, and shows an engine's faults."""

import hashlib
import shlex
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from arena.admin import links
from registry.models import Engine, Pin
from runner import cluster
from runner.services import workers
from tests.arena.admin.pages import buttons_of, text_of
from tests.matches.play import finish, start, take
from tests.support import MOCK, mock, program


def test_its_name_and_options_are_shown(show):
    text = text_of(show(Engine, "register").send(id="sf", command=program("stockfish")))
    assert "as “Stockfish 15.1”, and offers" in text
    assert "Hash spin default 16 min 1" in text


def test_an_xboard_engine_gives_its_name_too(show):
    assert "as “Phalanx" in show(Engine, "register").send(id="max", command=program("phalanx")).text


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ({"command": mock("--fault", "exit-at-start")}, "cannot load the network"),
        ({"command": mock("--fault", "crash", "--at", 0)}, "assertion failed: king lost"),
        ({"command": mock(), "options": "Skil=3"}, "has no option 'Skil'"),
        ({"command": "./absent"}, "./absent"),
    ],
)
def test_a_failure_gives_its_cause_keeps_the_form_and_may_be_overruled(show, typed, cause):
    page = show(Engine, "register").send(id="new", **typed)
    assert cause in text_of(page)
    assert not Engine.objects.filter(pk="new").exists()
    page.send(apply="regardless")
    assert Engine.objects.get(pk="new").command == typed["command"]


def test_an_upload_with_spaces_in_its_name_outlasts_a_failed_check(show):
    command = mock("--needs") + " {artifact:my best net.bin}"
    upload = SimpleUploadedFile("my best net.bin", b"weights")
    page = show(Engine, "register").send(id="new", command=command, uploads=upload, options="X=1")
    assert "Choose my best net.bin again" not in page.text
    text = text_of(page.send(options="", uploads=[]))
    assert "It made a move" in text
    assert hashlib.sha256(b"weights").hexdigest() in text


def test_a_program_with_spaces_in_its_path_needs_no_quotes(show, tmp_path):
    path = tmp_path / "My Engines" / "big one"
    path.parent.mkdir()
    path.write_text(f'#!/bin/sh\nexec {mock()} "$@"')
    path.chmod(0o700)
    assert (
        "It made a move" in show(Engine, "register").send(id="new", command=f"{path} --at 9").text
    )
    assert shlex.split(Engine.objects.get(pk="new").command) == [str(path), "--at", "9"]


def test_a_file_that_the_check_makes_it_write_is_its_own_output(show, tmp_path):
    show(Engine, "register").send(id="new", command=mock("--journal", tmp_path / "log"))
    start(1, engine="new")
    assert Path(tmp_path / "log").exists()
    assert str(tmp_path / "log") not in Pin.objects.get(engine="new").files


def test_a_worker_that_takes_no_task_leaves_the_check_to_the_site(show, monkeypatch):
    monkeypatch.setattr(cluster, "TAKEN_WITHIN_SECONDS", 0)
    workers.sign_on(workers.WorkerConfig("busy", 1))
    assert "It made a move" in show(Engine, "register").send(id="new", command=mock()).text
    assert not cluster.OrmQ.objects.exists()


def test_an_engines_page_has_the_cause_of_its_voids_a_probe_and_remove(pool, act, browser):
    pool("register", "new", "--command", mock("--fault", "exit-at-start"))
    start(1, engine="new")
    match = take()
    finish(match, "void", fault="white" if match.white_id == "new" else "black", reason="No net.")
    page = browser("maintainer").get(links.page("engine", "new"))
    assert f"void {match} : No net." in text_of(page)
    assert {"Probe", "Remove"} <= set(buttons_of(page))
    text = text_of(act(Engine.objects.get(pk="new"), "probe"))
    assert "Latest probe failed" in text
    assert "cannot load the network" in text
    act(Engine.objects.get(pk="new"), "remove", reason="broken")
    assert not Engine.objects.filter(pk="new").exists()


def test_the_list_shows_the_fitted_rating_as_it_moves(pool, browser):
    client = browser("viewer")
    for _ in range(2):
        pool.win(pool.schedule(1, "--engine", "a")[0], "a")
        best = pool.json("leaderboard")[0]
        shown = f"{best['fitted']:.0f} ±{best['error95']:.0f}"
        assert shown in text_of(client.get(links.listing("engine")))


@pytest.mark.parametrize("mended", [False, True])
def test_a_file_that_a_failed_check_made_it_write_is_its_own_output(show, tmp_path, mended):
    log = tmp_path / "log"
    page = show(Engine, "register").send(id="new", command=mock("--journal", log), options="X=1")
    assert log.exists()
    page = page.send()
    page.send(**({"options": ""} if mended else {"apply": "regardless"}))
    start(1, engine="new")
    pinned = Pin.objects.get(engine="new").files
    assert str(MOCK) in pinned
    assert str(log) not in pinned
