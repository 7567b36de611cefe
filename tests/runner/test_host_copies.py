"""Tests that an engine which is registered by its path must be the same program on every host."""

import os
import socket

import pytest

from arena.services import alerts
from matches.models import Match, Run
from matches.rating import outliers
from registry.models import Engine, Event, Pin
from registry.services import copies, pins
from runner import tasks
from runner.models import Worker
from runner.services import workers
from runner.worker import loop
from runner.worker.machine import Machine
from runner.worker.slots import Slots
from tests.runner.conftest import SOURCES
from tests.support import assert_ledger_consistent, mock

# Engines are registered on this host, so the other hosts' copies are compared with its files.
FIRST_HOST = socket.gethostname()
REASON = ("--reason", "built from the same source")
INSTALLED_AGENT = """
from types import SimpleNamespace
from bot import policy

def load(setup):
    return SimpleNamespace(step=lambda board: policy.choose(iter(board.legal_moves)))
"""


class Host:
    """A simulated host with one worker, whose PATH has its own copy of the program `engine`."""

    def __init__(self, name, version, url, tmp_path, monkeypatch):
        self.folder, self.monkeypatch = tmp_path / name, monkeypatch
        self.folder.mkdir()
        self.install(version)
        self.pin_host = f"far@{name}" if url else name
        self.source = tasks.source_for(workers.WorkerConfig(name, 1, url=url, host=name), bool)
        self.source.sign_on()

    def install(self, version):
        """Write this host's `engine`. All versions play alike, but their hashes differ."""
        (self.folder / "engine").write_text(f"#!/bin/sh\n# {version}\nexec {mock()}\n")
        (self.folder / "engine").chmod(0o755)

    def play(self):
        """Play until the worker gets no more games, and return how many valid games were added."""
        before = Match.objects.valid().count()
        with self.monkeypatch.context() as patch:
            patch.setattr(socket, "gethostname", lambda: self.folder.name)
            patch.setenv("PATH", str(self.folder), prepend=os.pathsep)
            worker = loop.WorkerLoop(
                self.source, Machine(self.folder, Slots(1, 1), Slots(1, 1), 1), bool
            )
            worker.play_for(60)
            worker.engines.close_idle()
        return Match.objects.valid().count() - before


@pytest.fixture
def host(request, shell, arena, site_in_process, tmp_path, monkeypatch):
    """Register the engines a and b, and return a function that signs on a further `Host`.

    Engine a uses version 1 of the program `engine`, and a file `net`. `host.first` is the host on
    which it was registered.
    """
    monkeypatch.setattr(loop, "LINGER_SECONDS", 0)
    monkeypatch.setattr(loop.Watcher, "_run", lambda *_: None)
    kind = getattr(request, "param", "database")

    def host(name, version, kind=kind):
        return Host(name, version, SOURCES[kind], tmp_path, monkeypatch)

    host.first = host(FIRST_HOST, 1, "database")
    monkeypatch.setenv("PATH", str(host.first.folder), prepend=os.pathsep)
    (tmp_path / "net").write_text("weights")
    arena("pool", "update", "default", "--game", "chess", "--no-book", "--depth", 1)
    arena("register", "a", "--command", "engine net log")
    arena("register", "b", "--command", mock())
    return host


@pytest.fixture
def run(arena):
    """Return a function that starts a detached run of one game, and returns its ID."""
    return lambda *flags: arena.json("run", "--games", 1, "--detach", *flags)["id"]


through_both_sources = pytest.mark.parametrize("host", SOURCES, indirect=True)


@through_both_sources
@pytest.mark.slow
def test_another_program_is_declined_until_its_copy_is_accepted(host, arena, run):
    second = host("second", 2)
    number = run()
    assert second.play() == 0
    [note] = Run.objects.get(pk=number).notes[-1:]
    assert f"Worker second cannot play a: its copy on {second.pin_host} is not that on" in note
    assert "second/engine differs" in note
    accept = f"update a --accept-changes --host {second.pin_host} --reason TEXT"
    assert accept in arena("workers").out
    assert [one["engine"] for row in arena.json("workers") for one in row["declines"]] == ["a"]

    arena("update", "a", "--accept-changes", "--host", second.pin_host, *REASON)

    assert second.play() == 1
    assert "cannot play" not in arena("workers").out
    assert "second/engine differs" in Event.objects.get(action="accept changes").detail
    for other, games in ((host("alike", 2), 1), (host("third", 3), 0), (host.first, 1)):
        if not Match.objects.unfinished().exists():
            run()
        assert other.play() == games
    assert not Match.objects.faulty().exists()
    assert_ledger_consistent()


@through_both_sources
def test_the_same_program_plays_until_it_changes_and_again_once_it_is_back(host, arena, run):
    second = host("second", 1)
    run()
    assert second.play() == 1
    second.install(2)
    run()
    assert second.play() == 0
    second.install(1)
    second.source.sign_on()
    assert second.play() == 1
    assert not Match.objects.faulty().exists()


def test_an_accepted_copy_that_changes_is_declined_again(host, arena, run):
    second = host("second", 2)
    run("--unrated")
    assert second.play() == 0
    arena("update", "a", "--accept-changes", "--host", "second", *REASON)
    second.install(3)
    assert second.play() == 0


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [("net", "other", "net differs"), ("net", None, "net is missing"), ("log", "", "log is extra")],
)
def test_every_pinned_file_is_compared(host, arena, run, tmp_path, name, text, message):
    second = host("second", 1)
    run()
    if text is None:
        (tmp_path / name).unlink()
    else:
        (tmp_path / name).write_text(text)
    assert second.play() == 0
    assert message in Run.objects.get().notes[-1]
    arena("update", "a", "--untracked", tmp_path / name)
    assert second.play() == 1


def test_an_artifact_that_differs_on_a_second_host_voids_no_game(host, arena, run, tmp_path):
    arena("disable", "a")
    arena("register", "c", "--command", "engine", "--artifact", "net")
    second = host("second", 1)
    run()
    (tmp_path / "net").write_text("other")
    assert (second.play(), Match.objects.get().status) == (0, "scheduled")
    assert "net is not the one that was registered" in Run.objects.get().notes[-1]


def test_a_run_whose_workers_all_decline_says_how_to_go_on_without_the_first_host(host, arena, run):
    second = host("second", 2)
    host.first.source.sign_off()
    number = run()
    assert second.play() == 0
    assert (
        "`update a --accept-changes --host second --reason TEXT`"
        in arena("watch", number, code=1).err
    )
    arena("update", "a", "--accept-changes", "--host", "second", *REASON)
    arena("resume", "--run", number, "--detach")
    assert (second.play(), Run.objects.get().status) == (1, "finished")


def test_a_copy_that_an_earlier_release_pinned_is_declined_and_keeps_its_log(
    host, arena, run, tmp_path
):
    second = host("second", 2)
    run()
    second.play()
    Pin.objects.update(used=True)
    (tmp_path / "log").write_text("written in its earlier games")
    second.source.sign_on()
    assert second.play() == 0
    arena("update", "a", "--accept-changes", "--host", "second", *REASON)
    (tmp_path / "log").write_text("written again")
    assert second.play() == 1


def test_accepting_the_first_hosts_changes_lets_no_other_copy_in(host, arena, run):
    old, other = host("old", 1), host("other", 3)
    run()
    assert (other.play(), old.play()) == (0, 1)
    assert "other" in arena.refused("update", "a", "--accept-changes", *REASON)
    assert FIRST_HOST in arena.refused("update", "a", "--accept-changes", "--host", "typo", *REASON)
    host.first.install(2)
    arena("update", "a", "--accept-changes", *REASON)
    run()
    assert (other.play(), old.play()) == (0, 1)


def test_a_first_host_elsewhere_stays_the_first_when_its_changes_are_accepted(
    host, arena, run, monkeypatch
):
    other = host("other", 3)
    host.first.install(2)
    monkeypatch.setattr(socket, "gethostname", lambda: "site")
    monkeypatch.setenv("PATH", os.defpath)
    arena("update", "a", "--accept-changes", *REASON)
    run()
    assert (other.play(), host.first.play()) == (0, 1)


def test_an_agents_module_is_compared_with_the_first_host_that_has_loaded_it(host):
    def pin(name, sha256):
        module = {"late.py": {"path": "/late.py", "sha256": sha256, "signature": ""}}
        return pins.first_use(
            "a", Pin.objects.get(engine="a", host=FIRST_HOST).files | module, name
        )

    for name, sha256 in (("second", "1"), ("third", "1"), ("fourth", "2")):
        pin(name, sha256)
    engine = Engine.objects.get(pk="a")
    assert copies.differing(engine) == {"fourth": ["/late.py differs"]}


@pytest.mark.parametrize("whose", [[], ["--host", "second"]])
def test_a_change_of_a_module_that_only_a_second_host_has_loaded_can_be_accepted(
    host, arena, whose
):
    def pinned_hash(sha256):
        module = {"late.py": {"path": "/late.py", "sha256": sha256, "signature": ""}}
        files = Pin.objects.get(engine="a", host=FIRST_HOST).files | module
        return pins.first_use("a", files, "second", anew=True).files["late.py"]["sha256"]

    assert [pinned_hash("1"), pinned_hash("2")] == ["1", "1"]
    arena("update", "a", "--accept-changes", *whose, *REASON)
    assert pinned_hash("2") == "2"
    assert not copies.differing(Engine.objects.get(pk="a"))


@through_both_sources
@pytest.mark.slow
def test_an_accepted_pair_of_files_holds_for_every_engine(host, arena, run, tmp_path):
    def games_on(worker, engine):
        arena("compare", engine, "b", "--games", 2, "--detach")
        return worker.play()

    second = host("second", 2)
    arena("clone", "a", "earlier")
    assert (games_on(second, "a"), games_on(second, "earlier")) == (0, 0)
    output = arena("update", "a", "--accept-changes", "--host", second.pin_host, *REASON).out
    assert "for every engine" in output
    assert "for every engine" in Event.objects.get(action="accept changes").detail
    assert "cannot play" not in arena("workers").out
    assert second.play() == 4
    arena("clone", "a", "later")
    assert games_on(second, "later") == 2
    arena("clone", "a", "other-net")
    arena("compare", "other-net", "b", "--games", 2, "--detach")
    (tmp_path / "net").write_text("other")
    assert second.play() == 0
    assert list(copies.differing(Engine.objects.get(pk="other-net")).values()) == [
        [f"{tmp_path}/net differs"]
    ]


@pytest.mark.slow
def test_accepted_files_play_alike_whichever_host_has_a_new_engine_first(host, arena, run):
    second, third, fourth = host("second", 2), host("third", 3), host("fourth", 4)
    run()
    assert (second.play(), third.play(), fourth.play()) == (0, 0, 0)
    for name in ("second", "third"):
        arena("update", "a", "--accept-changes", "--host", name, *REASON)
    assert second.play() == 1
    arena("clone", "a", "elsewhere")
    Pin.objects.filter(engine="elsewhere").delete()
    for worker, games in ((second, 1), (third, 1), (host.first, 1), (fourth, 0)):
        run("--engine", "elsewhere")
        assert worker.play() == games


def test_an_engine_is_not_blamed_for_a_copy_that_waits_to_be_accepted(host, arena, run):
    second = host("second", 2)
    host.first.source.sign_off()
    run()
    second.play()
    assert Run.objects.get().message.startswith("No worker can play a")
    assert not alerts.failing_engines()


def test_an_engine_is_not_blamed_for_a_program_that_the_worker_lacks(host, arena, run):
    (host.first.folder / "engine").unlink()
    run("--unrated")
    host.first.play()
    assert Match.objects.filter(termination="unavailable").count() == 3
    assert not alerts.failing_engines()


def test_a_word_after_a_stored_program_is_not_taken_for_a_program_on_the_path(
    host, arena, run, tmp_path
):
    second = host("second", 2)
    (tmp_path / "mine").write_text(f"#!/bin/sh\nexec {mock()}\n")
    (tmp_path / "mine").chmod(0o755)
    arena("disable", "a")
    arena("register", "c", "--command", "./mine engine", "--store")
    run()
    assert second.play() == 1


def test_hosts_may_differ_in_a_system_program_that_only_starts_the_engine(host, arena):
    arena("register", "c", "--command", "/bin/sh -c 'nice engine'")
    files = Pin.objects.get(engine="c").files
    assert set(files) == {"/bin/sh", "nice", "engine"}
    pins.first_use("c", {name: file | {"sha256": "0"} for name, file in files.items()}, "second")
    assert copies.differing(Engine.objects.get(pk="c")) == {
        "second": [f"{files['engine']['path']} differs"]
    }


@pytest.mark.parametrize(("edit", "games"), [("", 1), ("# Another policy.\n", 0)])
def test_an_installed_agent_is_compared_wherever_a_host_has_installed_it(
    host, arena, run, tmp_path, monkeypatch, edit, games
):
    installed = tmp_path / "venv" / "site-packages"
    (installed / "bot").mkdir(parents=True)
    (installed / "bot" / "play.py").write_text(INSTALLED_AGENT)
    (installed / "bot" / "policy.py").write_text("choose = next\n")
    monkeypatch.setenv("PYTHONPATH", str(installed))
    arena("disable", "a")
    arena("register", "c", "--agent", "bot.play:load", "--workdir", "/")
    second = host("second", 1)
    moved = installed.parent.rename(tmp_path / "other-venv") / "site-packages"
    (moved / "bot" / "policy.py").write_text(f"choose = next\n{edit}")
    monkeypatch.setenv("PYTHONPATH", str(moved))
    run("--unrated", "--max-actions", 4)
    assert second.play() == games
    assert ("policy.py differs" in arena("workers").out) == bool(edit)


@through_both_sources
def test_a_file_that_is_on_the_workers_only_needs_no_acceptance(host, arena, run, tmp_path):
    second, third = host("second", 1), host("third", 1)
    host.first.source.sign_off()
    arena("disable", "a")
    arena("register", "c", "--command", "engine weights")
    run()
    (tmp_path / "weights").write_text("on the workers only")
    assert second.play() == 1
    run()
    (tmp_path / "weights").write_text("other")
    assert third.play() == 0
    assert f"is not that on {second.pin_host}" in Run.objects.latest("pk").notes[-1]


def test_a_first_host_that_has_played_without_a_file_stays_the_first(host, arena, run, tmp_path):
    second = host("second", 1)
    run()
    assert host.first.play() == 1
    host.first.source.sign_off()
    run()
    (tmp_path / "log").write_text("")
    assert second.play() == 0


def test_a_worker_is_not_paused_for_the_games_that_it_declines(host, arena, monkeypatch):
    monkeypatch.setattr(outliers, "MIN_FAULTS", 1)
    monkeypatch.setattr(outliers.Rates, "is_far_above", property(lambda rates: rates.faults > 0))
    second = host("second", 2)
    arena("run", "--games", 1, "--detach")
    assert host.first.play() == 1
    host.first.source.sign_off()
    arena("run", "--games", 1, "--detach")
    second.play()
    assert Match.objects.voided().count() == 3
    assert not Worker.objects.get(name="second").paused
