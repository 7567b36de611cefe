# ruff: noqa: F811 (a fixture is imported, and used)
"""Tests that the local modules which an agent imports are tracked, and stored with the agent."""

import os
import py_compile
import shutil
from importlib import import_module
from pathlib import Path

import pytest
from django.apps import apps

from matches.models import Match
from registry.models import Engine, Pin
from registry.programs import agent_code
from tests.runner.in_process import through_the_database, work  # noqa: F401 (a fixture)

POLICY = "def choose(state):\n    return state.legal_actions()[0]\n"
# The braces in this agent's source take a statement that imports `policy`.
PLAYER = """
class load:
    def __init__(self, setup):
        pass
    def step(self, state):
        {}
        return policy.choose(state)
"""
BY_COMPUTED_NAME = "import importlib; policy = importlib.import_module('net.' + 'policy')"


def write(files):
    """Write each text in `files` to its path, and create any missing folders."""
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.fixture
def connect_four(arena):
    """Return the command runner for a Connect Four pool, and write the agents' modules."""
    arena("pool", "update", "default", "--game", "openspiel:connect_four", "--nodes", 1)
    write({"net/policy.py": POLICY, "net/unused.py": "", "train.py": "import net.unused"})
    return arena


def register(arena, statement, *flags, agent="play.py:load"):
    """Write play.py, which imports its policy with `statement`, and register `agent` as a and b."""
    write({"play.py": PLAYER.format(statement)})
    for id in "ab":
        arena("register", id, "--agent", agent, *flags)


@pytest.mark.parametrize(
    ("files", "found"),
    [
        ({"play.py": "import net.policy"}, ["net/policy.py"]),
        ({"play.py": "def f():\n from net import policy"}, ["net/policy.py"]),
        ({"play.py": "importlib.import_module('net.policy')"}, ["net/policy.py"]),
        ({"play.py": "import a", "a.py": "import play, net.policy"}, ["a.py", "net/policy.py"]),
        (
            {"play.py": "import net", "net/__init__.py": "from .policy import *"},
            ["net/__init__.py", "net/policy.py"],
        ),
        (
            {"play.py": "import net.deep.a", "net/deep/a.py": "from .. import policy"},
            ["net/deep/a.py", "net/policy.py"],
        ),
        ({"play.py": "import fast", "fast.abi3.so": "", "fast.py": ""}, ["fast.abi3.so"]),
        ({"play.py": "if __name__ == '__main__':\n import train"}, []),
        ({"play.py": "import wandb", "wandb/run.log": ""}, []),
        ({"play.py": "import broken", "broken.py": "def ("}, ["broken.py"]),
    ],
)
def test_import_statements_are_followed(home, tmp_path, files, found):
    write({"net/policy.py": "", "net/unused.py": "", "train.py": ""} | files)
    code = agent_code.of(tmp_path / "play.py", "", tmp_path)
    assert code.files == {tmp_path / name for name in ["play.py", *found]}
    assert code.to_copy() == sorted({tmp_path / Path(name).parts[0] for name in found})


@pytest.mark.parametrize("name", ["f'net.{kind}'", "'net.' + kind"])
def test_a_package_whose_module_is_chosen_at_run_time_is_copied_whole(home, tmp_path, name):
    write({"play.py": f"import_module({name})", "net/a.py": "import layers", "layers.py": ""})
    code = agent_code.of(tmp_path / "play.py", "", tmp_path)
    assert code.to_copy() == [tmp_path / "layers.py", tmp_path / "net"]
    assert code.files == {tmp_path / "play.py"}


def test_an_installed_agents_neighbours_are_not_its_code(home, tmp_path):
    libraries = tmp_path / "site-packages"
    own = {libraries / "net/play.py": "import numpy, net.policy", libraries / "net/policy.py": ""}
    write(own | {libraries / "numpy/__init__.py": ""})
    assert agent_code.of(libraries / "net/play.py", "net.play", tmp_path).files == own.keys()


@pytest.mark.parametrize("agent", ["play.py:load", "play:load", "net.play:load"])
def test_an_edited_module_is_noticed_and_an_edited_neighbour_is_not(connect_four, agent):
    write({"net/play.py": PLAYER.format("from . import policy")})
    register(connect_four, "from net import policy", agent=agent)
    write({"train.py": "edited", "net/unused.py": "edited"})
    connect_four("probe", "a")
    write({"net/policy.py": POLICY.replace("[0]", "[-1]")})
    assert "net/policy.py has changed" in connect_four.refused("run", "--games", 2, "--detach")


@pytest.mark.parametrize("agent", ["play.py:load", "play:load", "net.play:load"])
def test_stored_frozen_and_cloned_agents_play_with_their_own_copies(connect_four, agent):
    write({"net/play.py": PLAYER.format("from . import policy"), "one.bin": "1", "two.bin": "2"})
    statement = "import importlib; importlib.invalidate_caches(); from net import policy"
    register(connect_four, statement, "--store", agent=agent)
    connect_four("register", "learner", "--agent", agent, "--artifact", "one.bin", "--training")
    connect_four("freeze", "learner", "frozen")
    connect_four("clone", "frozen", "next", "--artifact", "two.bin", "--store")
    write(dict.fromkeys(["play.py", "net/play.py", "net/policy.py"], "raise SystemExit"))
    for id in ("a", "frozen", "next"):
        connect_four("probe", id)


def test_a_module_with_a_computed_name_is_tracked_once_it_is_loaded(work, connect_four):
    register(connect_four, BY_COMPUTED_NAME)
    connect_four("run", "--games", 1, "--detach")
    work()
    assert Match.objects.valid().filter(fault="").count() == 1
    connect_four("run", "--games", 1, "--detach")
    write({"net/policy.py": POLICY.replace("[0]", "[-1]")})
    work()
    assert Match.objects.valid().count() == 1
    assert "net/policy.py has changed" in connect_four.json("runs")[0]["message"]


@through_the_database
def test_an_agent_whose_pin_lacks_its_modules_gains_them_in_its_next_game(work, connect_four):
    """Earlier releases did not pin the modules of a package."""
    statement = "from net import policy; import sys; sys.path.append('lib'); import old"
    write({"lib/old.py": ""})
    py_compile.compile("lib/old.py", "lib/old.pyc")
    Path("lib/old.py").unlink()
    register(connect_four, statement)
    for pin in Pin.objects.all():
        pin.files, pin.used = {"play.py": pin.files["play.py"]}, True
        pin.save()
    connect_four("run", "--games", 1, "--detach")
    work()
    assert Pin.objects.get(engine="a").files.keys() == {"play.py", "net/policy.py", "lib/old.pyc"}


def test_a_stale_compiled_file_never_plays(connect_four):
    source = Path("net/policy.py")
    source.write_text(POLICY.replace("[0]", "[9]"))
    py_compile.compile(str(source))
    written = source.stat().st_mtime_ns
    source.write_text(POLICY)
    os.utime(source, ns=(written, written))
    register(connect_four, "from net import policy")
    connect_four("probe", "a")


def test_a_directory_among_the_artifacts_does_not_hide_a_library(connect_four):
    write({"wave/data.txt": ""})
    flags = ("--artifact", "net", "--artifact", "wave", "--store")
    register(connect_four, "import wave; wave.open; from net import policy", *flags)
    shutil.rmtree("net")
    connect_four("probe", "a")
    assert not Engine.objects.get(pk="a").agent.imports


def test_an_agent_that_an_earlier_release_registered_can_be_registered_again(connect_four):
    write({"policy.py": POLICY})
    register(connect_four, "import policy")
    Engine.objects.update(command="{python} --file=play.py --function=load --import=policy.py")
    [migration] = Path(agent_code.__file__).parents[1].glob("migrations/*_agent_modules.py")
    import_module(f"registry.migrations.{migration.stem}").drop_paths_of_modules(apps, None)
    register(connect_four, "import policy")
    write({"policy.py": "edited"})
    assert "policy.py has changed" in connect_four.refused("probe", "a")
