"""Tests of pins: the recorded hashes that reveal when an engine's files have changed in place."""

import socket
import sys

import pytest

from matches.models import Match
from matches.services.ledger import results
from matches.services.runs import playing
from registry.models import Engine, Pin
from registry.services import copies
from tests.matches.play import finish, take
from tests.support import assert_ledger_consistent, mock


@pytest.fixture
def build(arena, tmp_path):
    """Return a function that writes a `version` of a program, as rebuilding it in place would.

    The fixture also writes version 1 of `./engine`, and registers the opponent "other".
    """
    arena("pool", "update", "default", "--game", "chess", "--no-book", "--depth", 1)
    arena("register", "other", "--command", mock())

    def build(version, name="engine"):
        (tmp_path / name).write_text(f"#!/bin/sh\n# {version}\nexec {mock()}\n")
        (tmp_path / name).chmod(0o755)

    build(1)
    return build


def assert_can_schedule(arena):
    """Assert that a rated game can be scheduled, and abort its batch again."""
    arena.schedule(1)
    return arena("abort", "batch")


def test_a_rebuilt_program_cannot_be_gated_against_its_new_self(arena, build, tmp_path):
    arena("register", "base", "--command", "./engine")
    build(2)
    arena("register", "patch", "--command", "./engine")
    refusal = arena.refused("gate", "patch", "--against", "base")
    for part in (tmp_path / "engine", "--store", "clone base", "--untracked", "--accept-changes"):
        assert str(part) in refusal
    assert "has changed" in arena.refused("run", "--games", 1, "--engine", "base")
    assert "has changed" in arena.refused("register", "base", "--command", "./engine")
    assert not Match.objects.exists()
    arena.schedule(1, "--engine", "base", "--unrated")


@pytest.mark.parametrize(
    "flags",
    [
        ["--command", "./engine net"],
        ["--command", "./engine --weights=net"],
        ["--command", "./engine", "--option", "EvalFile=net"],
        ["--command", "net"],
    ],
)
def test_every_file_that_it_names_is_tracked(arena, build, flags, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    build(1, "net")
    arena("register", "a", *flags)
    assert_can_schedule(arena)
    build(2, "net")
    assert "net has changed" in arena.refused("schedule", 1)
    build(1, "net")
    assert_can_schedule(arena)


def test_a_file_that_is_gone_is_a_change(arena, build, tmp_path):
    build(1, "net")
    arena("register", "a", "--command", "./engine net")
    (tmp_path / "net").unlink()
    assert "net is missing" in arena.refused("schedule", 1)


@pytest.mark.parametrize("flags", [["--stateful"], ["--untracked", "engine"]])
def test_a_stateful_engine_or_an_untracked_file_may_change(arena, build, flags):
    arena("register", "a", "--command", "./engine", *flags)
    arena("clone", "a", "b")
    build(2)
    assert len(arena.schedule(1, "--engine", "b")) == 1


def test_a_log_that_appears_in_play_is_not_tracked_and_an_older_one_can_be_let_go(arena, build):
    arena("register", "a", "--command", "./engine log")
    assert_can_schedule(arena)
    build(1, "log")
    assert_can_schedule(arena)
    arena("register", "b", "--command", "./engine log")
    build(2, "log")
    assert "log has changed" in arena.refused("schedule", 1, "--engine", "b")
    arena("update", "b", "--untracked", "log")
    arena.schedule(1, "--engine", "b")


def test_accepted_changes_are_logged_and_tracked_from_there(arena, build):
    build(1, "net")
    arena("register", "a", "--command", "./engine", "--artifact", "net")
    build(2)
    build(2, "net")
    arena("update", "a", "--accept-changes", code=2)
    arena("update", "a", "--accept-changes", "--reason", "a newer compiler")
    assert_can_schedule(arena)
    build(3)
    assert "engine has changed" in arena.refused("schedule", 1)


def test_a_second_host_can_schedule_with_its_own_build_and_accept_it(arena, build, monkeypatch):
    arena("register", "a", "--command", "./engine")
    monkeypatch.setattr(socket, "gethostname", lambda: "second")
    for version in (2, 3):
        build(version)
        assert_can_schedule(arena)
    assert list(copies.differing(Engine.objects.get(pk="a"))) == ["second"]
    arena("update", "a", "--accept-changes", "--reason", "a newer compiler")
    assert not copies.differing(Engine.objects.get(pk="a"))


def test_a_worker_checks_before_each_rated_game(shell, arena, build):
    arena("register", "a", "--command", "./engine")
    arena.schedule(1)
    build(2)
    shell("resume", code=None)
    assert Match.objects.get().termination == "artifact_changed"


@pytest.mark.slow
def test_stored_builds_of_one_path_can_meet(shell, arena, build, tmp_path):
    arena("register", "base", "--command", "./engine", "--store")
    build(2)
    arena("register", "patch", "--command", "./engine", "--store")
    (tmp_path / "engine").unlink()
    assert shell("gate", "patch", "--against", "base", "--games", 2, "--json", code=3).json["games"]


def test_store_leaves_an_interpreter_where_it_is(arena, build):
    arena("register", "a", "--command", f"{sys.executable} engine", "--store")
    assert Engine.objects.get(pk="a").command == f"{sys.executable} {{artifact:engine}}"


def test_the_demo_survives_a_new_python_in_a_new_place(arena, monkeypatch, build, tmp_path):
    monkeypatch.setattr("arena.management.commands.demo.call_command", lambda *_: None)
    for name in ("python", "python", "newer-python"):
        build(Pin.objects.count() + len(arena.json("history", "--all-pools")), name)
        monkeypatch.setattr(sys, "executable", str(tmp_path / name))
        arena("demo")
        [match] = arena.schedule(1, "--pool", "demo")
        assert match["white_command"].startswith(str(tmp_path / name))
        arena.win(match, "draw")


def test_a_program_that_is_not_here_gets_a_warning(arena, build):
    assert "./engnie is not on this host" in arena("register", "a", "--command", "./engnie").err
    assert not arena("register", "b", "--command", "./engine").err


@pytest.mark.parametrize("flags", [[], ["--store"], ["--artifact", "engine", "--option", "Hash=1"]])
def test_the_very_same_setup_can_be_registered_again(arena, build, flags):
    for _ in range(2):
        arena("register", "a", "--command", "./engine", *flags)
        arena("clone", "a", "b", "--inherit-rating")
        arena.win(arena.schedule(1, "--engine", "a")[0], "a")
    assert "another command" in arena.refused("register", "a", "--command", "./engine -x", *flags)
    build(2)
    assert "exists already" in arena.refused("register", "a", "--command", "./engine", *flags)


def test_a_mistyped_engine_is_removed_with_whatever_it_was_part_of(arena, build):
    arena("register", "a", "--command", "./engnie")
    arena("clone", "a", "child", "--disabled")
    arena("pool", "update", "default", "--champion", "a", "--anchor", "a", "-m", "1. e4")
    arena("run", "--games", 2, "--engine", "a", "--detach")
    arena("gate", "other", "--games", 4, "--detach")
    for _ in range(4):
        finish(take(), "void")
    playing = take()
    assert "is playing" in arena.refused("remove", "a")
    finish(playing, "void")

    arena("remove", "a")

    assert_ledger_consistent()
    assert (Match.objects.count(), arena.json("gates"), take()) == (0, [], None)
    assert [run["status"] for run in arena.json("runs")] == ["aborted"]
    arena("register", "a", "--command", "./engine")
    arena.win(arena.schedule(1)[0], "a")
    assert "1 valid game" in arena.refused("remove", "a")


def test_a_clone_that_would_store_nothing_new_is_refused(arena, build):
    arena("register", "base", "--command", "./engine", "--store")
    build(2)
    assert "--command" in arena.refused("clone", "base", "patch", "--store")
    arena("clone", "base", "patch", "--store", "--command", "./engine")
    assert len({e["artifacts"][0]["sha256"] for e in arena.json("list") if e["artifacts"]}) == 2


@pytest.mark.parametrize(
    "command", ["nice -n 5 engine", "env A=1 timeout 600 engine", "sh -c 'exec ./engine'"]
)
def test_a_program_behind_a_wrapper_is_tracked(arena, build, command, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    (tmp_path / "elsewhere").mkdir()
    workdir = tmp_path if "./" in command else tmp_path / "elsewhere"
    registered = arena("register", "a", "--command", command, "--workdir", workdir)
    assert_can_schedule(arena)
    build(2)
    assert "engine has changed" in arena.refused("schedule", 1)
    assert str(tmp_path / "engine") in registered.out


@pytest.mark.parametrize("first_try", ["probe", "game"])
def test_a_file_that_a_failed_start_lacked_is_tracked(arena, build, first_try, tmp_path):
    (tmp_path / "engine").write_text(f'#!/bin/sh\ntest -f "$1" && exec {mock()}\n')
    arena("register", "a", "--command", "./engine net")
    if first_try == "probe":
        arena.refused("probe", "a")
    else:
        arena.schedule(1)
        match = Match.objects.get()
        side = "white" if match.white_id == "a" else "black"
        playing.report(match.pk, results.Report("void", termination="start_failure", fault=side))
    build(1, "net")
    assert_can_schedule(arena)
    build(2, "net")
    assert "net has changed" in arena.refused("schedule", 1)
