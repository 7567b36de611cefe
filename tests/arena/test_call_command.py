"""Tests of the commands as a Django developer uses them: from Python, and with other settings."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command
from django.core.management.base import OutputWrapper

from matches.models import Batch, Match
from registry.models import Engine, Pool
from tests.support import ROOT


@pytest.fixture
def call(pool, capsys):
    """Return a `call_command` that returns stdout and stderr, and fails if output bypasses them."""

    def call(*arguments, **options):
        out, err = io.StringIO(), io.StringIO()
        capsys.readouterr()
        call_command(*arguments, stdout=out, stderr=err, **options)
        assert capsys.readouterr() == ("", "")
        return out.getvalue(), err.getvalue()

    return call


def test_keywords_positionals_and_subcommands_reach_the_command(call):
    call("register", "d", command="./d", option=["Hash=1"], rating=1600)
    assert Engine.objects.values_list("options", "rating").get(pk="d") == ([["Hash", "1"]], 1600)
    call("pool", "create", "blitz", game="chess", tc="10+0.1", chess960=True)
    assert Pool.objects.get(name="blitz").conditions == {"tc": "10+0.1", "chess960": True}
    assert [p["name"] for p in json.loads(call("pool", "list", json=True)[0])] == [
        "blitz",
        "default",
    ]
    first, _ = json.loads(call("schedule", 2, unrated=True, format="json")[0])
    Path("game.pgn").write_text("1. e4 e5 1-0")
    call("report", first["match_id"], "white", pgn="game.pgn")
    assert "1. e4 e5" in call("export")[0]
    call("abort", "batch", reason="enough")
    assert Batch.objects.values_list("rated", "status").get() == (False, "cancelled")


def test_data_and_remarks_go_to_their_own_streams(call):
    out, err = call("gate", "a", against="b", sprt=(0, 5), manual=True, json=True)
    assert json.loads(out)["candidate"] == "a"
    assert "SPRT" in err


def test_another_commands_stdout_gets_no_extra_lines(call):
    out = io.StringIO()
    call_command("list", stdout=OutputWrapper(out))
    assert out.getvalue() == call("list")[0]


def test_a_refusal_is_a_command_error_with_its_remedy(call):
    with pytest.raises(CommandError, match=r"exists already\. Change it with `pool update default"):
        call("pool", "create", "default")
    with pytest.raises(CommandError, match="needs --engine"):
        call("suggest", 2, strategy="coverage")


def test_a_rejected_gate_is_a_command_error_with_its_exit_code(call, pool):
    call("gate", "a", against="b", games=2, manual=True)
    for match in pool.json("pending"):
        pool.win(match, "b")
    out = io.StringIO()
    with pytest.raises(CommandError, match="rejected") as raised:
        call_command("watch", Match.objects.first().run_id, json=True, stdout=out)
    assert (raised.value.returncode, json.loads(out.getvalue())["verdict"]) == (3, "rejected")


@pytest.fixture
def custom_database(tmp_path):
    """Write the settings module `mine.py`, and return the path of the database that it names."""
    database = tmp_path / "mine.sqlite3"
    (tmp_path / "mine.py").write_text(
        "from arena.settings import *\n"
        f"DATABASES = {{'default': environment.database({str(database)!r})}}\n"
    )
    return database


@pytest.mark.slow
def test_other_settings_are_named_by_flag_or_environment(shell, custom_database, new_database):
    new_database(custom_database)
    shell("pool", "create", "p", "--settings", "mine", f"--pythonpath={custom_database.parent}")
    assert not Pool.objects.filter(name="p").exists()
    listed = shell(
        "pool", "list", "--json", DJANGO_SETTINGS_MODULE="mine", PYTHONPATH=custom_database.parent
    )
    assert [pool["name"] for pool in listed.json] == ["p"]


@pytest.mark.parametrize(("module", "why"), [("no.such", "be imported"), ("json", "must begin")])
def test_settings_that_cannot_be_used_get_one_line(arena, monkeypatch, module, why):
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "arena.settings")
    assert why in arena.refused("list", "--settings", module)


@pytest.mark.slow
def test_a_script_gets_a_new_database_and_does_not_load_the_admin(home, custom_database):
    script = (
        "import sys, django; from django.core.management import call_command; django.setup(); "
        "call_command('pending'); assert 'arena.admin' not in sys.modules"
    )
    env = os.environ | {"DJANGO_SETTINGS_MODULE": "mine", "PYTHONPATH": str(ROOT)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    assert printed == "No match is waiting for a result.\n"
    assert custom_database.stat().st_mode & 0o077 == 0
