"""Tests of registering Python agents, directories as artifacts, and protocols."""

import io
import shutil
import tarfile

import pytest

from registry.errors import InvalidError
from registry.models import Engine
from registry.services import engines, store
from registry.services.specs import EngineSpec
from tests.support import AGENTS, TESTER


@pytest.fixture
def four(arena, tmp_path):
    """Return `arena` with a Connect Four pool, and write an agent's file and some data files."""
    arena("pool", "update", "default", "--game", "openspiel:connect_four")
    (tmp_path / "play.py").write_text("from tests.engines.agents import First as load\n")
    for name in ("one.bin", "two.bin", "net/a", "net/deep/b"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    return arena


def files(id):
    """Return the sorted names of the artifacts of the engine `id`."""
    return sorted(Engine.objects.get(pk=id).artifacts.values_list("name", flat=True))


@pytest.mark.parametrize("agent", ["play.py:load", "play:load"])
def test_an_agents_file_is_tracked_like_a_program(four, tmp_path, agent):
    for id in "ab":
        four("register", id, "--agent", agent)
    assert four.json("list")[0]["agent"] == agent
    (tmp_path / "play.py").write_text("load = None\n")
    assert "play.py has changed" in four.refused("schedule", 2)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--agent", "play.py"), "FILE.py:FUNCTION"),
        (("--agent", "play.py:load()"), "FILE.py:FUNCTION"),
        (("--agent", "play.py:load", "--protocol", "uci"), "neither"),
        (("--command", "x", "--python", "python3"), "is for an --agent"),
        (("--command", "x"), "played by Python agents"),
    ],
)
def test_what_cannot_play_is_refused(four, flags, message):
    assert message in four.refused("register", "a", *flags)


def test_a_mistyped_file_is_pointed_out(four):
    assert "ply.py is not on this host" in four("register", "a", "--agent", "ply.py:load").err


def test_a_protocol_must_be_one_of_the_pools_game(arena):
    arena("register", "a", "--command", "./a", "--protocol", "gtp")
    assert "speaks gtp" in arena.refused("pool", "update", "default", "--game", "chess")
    arena("pool", "update", "default", "--game", "openspiel:go")
    arena("clone", "a", "b", "--command", "./b")
    assert [row["protocol"] for row in arena.json("list")] == ["gtp", "gtp"]


def test_a_clone_keeps_the_code_and_replaces_the_data(four):
    four("register", "a", "--agent", "play.py:load", "--artifact", "one.bin", "--store")
    four("clone", "a", "b", "--artifact", "two.bin", "--store")
    four("clone", "b", "c", "--python", "python3")
    assert [files(id) for id in "abc"] == [["one.bin", "play.py"], *[["play.py", "two.bin"]] * 2]
    assert Engine.objects.get(pk="c").agent.python == "python3"


@pytest.mark.parametrize("change", ["net/deep/b", "net/new"])
def test_a_directory_is_tracked_by_all_of_its_files(four, tmp_path, change):
    for id in "ab":
        four("register", id, "--agent", "play.py:load", "--artifact", "net")
    (tmp_path / "net/__pycache__").mkdir()
    (tmp_path / "net/__pycache__/a.pyc").touch()
    four("abort", "batch", four.schedule(2)[0]["batch_id"])
    (tmp_path / change).write_text("other")
    assert "net of a has changed" in four.refused("schedule", 2).replace("of b", "of a")


def test_a_stored_directory_comes_back_whole_even_after_damage(four):
    for id in "ab":
        four("register", id, "--agent", "play.py:load", "--artifact", "net", "--store")
    [sha256] = {e.artifacts.get(directory=True).sha256 for e in Engine.objects.all()}
    for _ in range(2):
        path = store.local_copy(store.StoredFile("net", sha256, directory=True))
        assert (path.name, (path / "deep/b").read_text()) == ("net", "net/deep/b")
        (path / "deep/b").unlink()


@pytest.mark.parametrize(
    ("name", "kind"),
    [("../out", tarfile.REGTYPE), ("/out", tarfile.REGTYPE), ("a", tarfile.SYMTYPE)],
)
def test_an_uploaded_directory_may_not_reach_outside_itself(four, name, kind):
    packed, member = io.BytesIO(), tarfile.TarInfo(name)
    member.type = kind
    with tarfile.open(fileobj=packed, mode="w") as tar:
        tar.addfile(member, io.BytesIO())
    stored = store.StoredFile("net", store.put(io.BytesIO(packed.getvalue())), directory=True)
    with pytest.raises(InvalidError, match="lies outside"):
        engines.register(EngineSpec("a", agent="play.py:load", stored=[stored]), actor=TESTER)


def test_what_an_agent_imports_from_beside_it_is_tracked_and_stored_with_it(four, tmp_path):
    sources = {
        "src/play.py": "import net\ndef load(setup):\n  assert list(setup.files) == ['one.bin']\n"
        "  return net.Net(setup)\n",
        "src/net.py": "from layers.deep import First as Net\n",
        "src/layers/__init__.py": "",
        "src/layers/deep.py": AGENTS.read_text(),
    }
    for name, text in sources.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    agent = ("--agent", "src/play.py:load", "--artifact", "one.bin")
    four("register", "live", *agent)
    four("register", "learner", *agent, "--training")
    four("freeze", "learner", "frozen")
    (tmp_path / "src/net.py").write_text("Net = None\n")
    assert "net.py has changed" in four.refused("probe", "live")
    shutil.rmtree(tmp_path / "src")
    four("clone", "frozen", "next", "--artifact", "one.bin", "--store")
    for id in ("frozen", "next"):
        four("probe", id)


def test_a_module_among_its_artifacts_wins_over_one_beside_it_and_is_inherited(four, tmp_path):
    (tmp_path / "play.py").write_text("from model import First as load\n")
    (tmp_path / "model.py").write_text("raise SystemExit\n")
    shutil.copy(AGENTS, tmp_path / "net/model.py")
    four("register", "a", "--agent", "play.py:load", "--artifact", "net/model.py")
    four("clone", "a", "b", "--artifact", "two.bin")
    assert files("b") == ["model.py", "two.bin"]
    four("probe", "b")


def test_an_interpreter_that_is_asked_for_a_module_sees_no_credentials(four, tmp_path, monkeypatch):
    monkeypatch.setenv("ARENA_TOKEN", "secret")
    (tmp_path / "python").write_text("#!/bin/sh\nenv > seen\n")
    (tmp_path / "python").chmod(0o700)
    four("register", "a", "--agent", "play:load", "--python", "./python")
    assert "ARENA_TOKEN" not in (tmp_path / "seen").read_text()
