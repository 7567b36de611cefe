"""Tests of registering, cloning and updating engines, and of choosing and creating pools."""

import hashlib

import pytest

from registry.models import Artifact, Engine, Event
from registry.programs import commandline


def test_registration_keeps_all_that_fixes_a_way_of_playing(arena, tmp_path):
    (tmp_path / "net.bin").write_bytes(b"weights")
    arena(
        "register",
        "a",
        "--command",
        "./a 'x y'",
        "--artifact",
        "net.bin",
        "--option",
        "Skill Level = 3",
    )
    [engine] = arena.json("list")
    assert (
        engine.items()
        >= {
            "id": "a",
            "name": "a",
            "command": "./a 'x y'",
            "rating": 1500,
            "initial_rating": 1500,
            "enabled": True,
            "training": False,
            "stateful": False,
            "max_parallel": 0,
            "parent_id": None,
            "pool": "default",
            "workdir": str(tmp_path),
            "options": [["Skill Level", "3"]],
        }.items()
    )
    assert engine["artifacts"][0]["sha256"] == hashlib.sha256(b"weights").hexdigest()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a", "--command", "x"], "exists already"),
        (["two words", "--command", "x"], "whitespace"),
        (["", "--command", "x"], "whitespace"),
        (["n", "--command", "  "], "command is empty"),
        (["n", "--command", "x 'open"], "cannot be split"),
        (["n", "--command", "x", "--artifact", "absent.bin"], "Cannot read artifact"),
        (["n", "--command", "x", "--artifact", "/dev/null"], "Not a regular file"),
        (["n", "--command", "x", "--rating", "nan"], "must be a number"),
        (["n", "--command", "x", "--rating", "inf"], "must be a number"),
        (["n", "--command", "x", "--option", "Hash"], "NAME=VALUE"),
        (["n", "--command", "x", "--option", "Hash=1\nquit"], "one line"),
        (["n", "--command", "x", "--name", "\x1b[2J"], "control characters"),
        (["n", "--command", "x {artifact:net}"], "exactly one artifact"),
        (["n", "--command", "x", "--stateful", "--max-parallel", "2"], "must be 1"),
        (["n", "--command", "x", "--max-parallel", "-1"], "cap must be"),
        (["n", "--command", "x", "--pool", "nowhere"], "no pool nowhere"),
        (["n", "--command", "x", "--workdir", "nowhere"], "does not exist"),
    ],
)
def test_bad_registration_gets_one_message_and_writes_nothing(trio, arguments, message):
    assert message in trio.refused("register", *arguments)
    assert (Engine.objects.count(), Artifact.objects.count(), Event.objects.count()) == (3, 0, 3)


@pytest.mark.parametrize(
    "command",
    ["enable x", "disable x", "update x --name n", "clone x y", "history --engine x", "probe x",
     "run --games 1 --engine x", "export --engine x", "abort engine x", "gate x", "freeze x y"],
)  # fmt: skip
def test_an_unknown_id_is_named(trio, command):
    assert "no engine x" in trio.refused(*command.split())


def test_a_clone_inherits_its_setup_but_not_its_rating(arena, tmp_path):
    net = tmp_path / "net.bin"
    net.write_bytes(b"one")
    options = ["--option", "Hash=16", "--option", "Threads=1"]
    arena(
        "register",
        "v1",
        "--command",
        "./e",
        "--rating",
        1700,
        "--artifact",
        net,
        "--stateful",
        *options,
    )
    net.write_bytes(b"two")
    arena("clone", "v1", "v2", "--option", "hash=64", "--no-stateful")
    arena("clone", "v1", "v3", "--inherit-rating")
    _, v2, v3 = arena.json("list")
    assert (v2["rating"], v2["parent_id"], v2["max_parallel"]) == (1500, "v1", 0)
    assert v2["options"] == [["hash", "64"], ["Threads", "1"]]
    assert v2["artifacts"][0]["sha256"] == hashlib.sha256(b"two").hexdigest()
    assert (v3["initial_rating"], v3["stateful"], v3["max_parallel"]) == (1700, True, 1)


def test_update_changes_name_cap_and_enabled(trio):
    trio("update", "a", "--name", "Alpha", "--max-parallel", 2, "--no-enabled")
    assert (
        trio.json("list")[0].items()
        >= {"name": "Alpha", "max_parallel": 2, "enabled": False}.items()
    )
    trio("enable", "a")
    assert trio.json("list")[0]["enabled"]


@pytest.mark.parametrize(
    ("change", "message"), [("write", "has changed"), ("unlink", "is missing")]
)
def test_a_changed_or_missing_artifact_stops_rated_games_only(trio, tmp_path, change, message):
    net = tmp_path / "net.bin"
    net.write_bytes(b"one")
    trio("register", "n", "--command", "./n", "--artifact", net)
    if change == "write":
        net.write_bytes(b"two")
    else:
        net.unlink()
    assert message in trio.refused("schedule", 1, "--engine", "n")
    assert message in trio.refused("gate", "n", "--against", "a", "--manual")
    assert len(trio.schedule(1, "--engine", "n", "--unrated")) == 1


def test_an_unchanged_file_is_not_read_again(trio, tmp_path, monkeypatch):
    monkeypatch.setattr("registry.services.digests.SETTLED_SECONDS", -1)
    (tmp_path / "net.bin").write_bytes(b"one")
    trio("register", "n", "--command", "./n", "--artifact", "net.bin")
    monkeypatch.setattr("registry.services.digests._seen", {})
    monkeypatch.setattr("hashlib.file_digest", lambda *_: pytest.fail("the file was read again"))
    assert len(trio.schedule(1, "--engine", "n")) == 1


def test_the_pool_meant_is_the_engines_then_the_only_one_then_the_default(arena):
    arena("pool", "create", "blitz", "--tc", "10+0.1")
    for id in "xy":
        arena("register", id, "--command", id, "--pool", "blitz")
    assert [row["pool"] for row in arena.json("leaderboard")] == ["blitz", "blitz"]
    arena("register", "a", "--command", "a")
    assert [row["id"] for row in arena.json("leaderboard")] == ["a"]
    assert (len(arena.json("list")), len(arena.json("list", "--all-pools"))) == (1, 3)
    assert "(blitz) with --pool" in arena.refused("suggest", 1)
    assert "y" in arena("suggest", 1, "--engine", "x").out


def test_a_new_search_limit_replaces_the_pools_old_one(arena):
    arena("pool", "create", "p", "--movetime", 50, "--max-actions", 9)
    arena("pool", "update", "p", "--nodes", 100)
    assert arena.json("pool", "list")[0]["conditions"] == {"max_actions": 9, "nodes": 100}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--game custom", "--controller"),
        ("--game 5dchess --nodes 9", "does not apply"),
        ("--game 5dchess --tc 1+1", "does not apply"),
        ("--tc fast", "not a time control"),
        ("--movetime 0", "must be from 1"),
        ("--move-deadline nan", "above 0"),
        ("--draw-moves 4", "--draw-score"),
        ("--champion a", "is in pool default"),
    ],
)
def test_a_pool_that_could_not_play_is_not_created(trio, flags, message):
    assert message in trio.refused("pool", "create", "p", *flags.split())
    assert [pool["name"] for pool in trio.json("pool", "list")] == ["default"]


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("./run  -x 'a b'", "./run  -x 'a b'"),
        ("./run '{artifact:my net}'", "./run '{artifact:my net}'"),
        ("./run --net={artifact:my net} {seed}", "./run '--net={artifact:my net}' {seed}"),
        ("./run {artifact:it's}", """./run '{artifact:it'"'"'s}'"""),
        ("./my run -w ./my run", "'./my run' -w './my run'"),
        ("./run ./no such file", "./run ./no such file"),
    ],
)
def test_a_file_name_with_spaces_is_one_word(tmp_path, typed, stored):
    for name in ("run", "my run"):
        (tmp_path / name).touch()
    assert commandline.with_quoted_names(typed, str(tmp_path)) == stored


def test_a_program_that_is_elsewhere_is_not_joined_with_an_argument_that_names_a_file(
    arena, tmp_path
):
    (tmp_path / "net.bin").touch()
    arena("register", "far", "--command", "/opt/far/engine --weights=net.bin")
    assert arena.json("list")[0]["command"] == "/opt/far/engine --weights=net.bin"
