"""Tests that each release's data opens without loss, from SQLite, PostgreSQL and a backup."""

import gzip
import json
import sqlite3
import subprocess
import zipfile
from contextlib import closing

import pytest

from tests.postgres import binaries
from tests.recorded import DATA

FORMAT_1, FORMAT_2 = DATA / "format-1", DATA / "format-2"
COUNT_ROWS = (
    "import json; from django.apps import apps; "
    "print(json.dumps({m._meta.label_lower: m._base_manager.count() "
    "for m in apps.get_models(include_auto_created=True)}))"
)
TESTS_IN_FIT = (
    "from matches.models.match import IN_FIT, Match; "
    "games = Match.objects.filter(IN_FIT).exclude(stage=None); "
    "print(sorted({*games.values_list('run', flat=True)}))"
)
READ_RENUMBERED = """
import json
from arena.models import Reply
from matches.models import Run, Stage
from matches.selectors import events
from registry.models import Event, Notification, Reign
def column(rows, name): return list(rows.values_list(name, flat=True))
imports = Run.objects.filter(kind="import")
print(json.dumps({
    "stopped": column(Run.objects.filter(stopped_early=True), "pk"),
    "history": column(events.search(Event.objects.order_by("pk"), "gate 4"), "action"),
    "reigns": column(Reign.objects, "cause"),
    "pages": column(Notification.objects, "page"),
    "replies": column(Reply.objects, "subject"),
    "removed": Event.objects.get(pk=1).subject,
    "unaltered": column(Stage.objects.filter(settings__new__role="", in_fit=False), "run"),
    "imports": list(imports.values_list("pk", "description", "played", "started_by")),
}))
"""
# These tables are recomputed from the matches, so their numbers of rows may change.
RECOUNTED = ("matches.pairtally", "matches.resulttally", "matches.enginetally")


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def env(request, tmp_path):
    """Return the environment of an empty installation, on SQLite and then on PostgreSQL."""
    url = request.getfixturevalue("postgres").url if request.param == "postgresql" else ""
    return {"DATABASE_URL": url, "ARENA_HOME": tmp_path / "upgraded"}


def unpacked(path):
    return gzip.decompress(path.read_bytes())


def install_database(shell, env, stored):
    """Put the database and the stored files from the folder `stored` into the installation `env`.

    A PostgreSQL database is migrated here. A SQLite database is migrated by the next command.
    """
    with zipfile.ZipFile(stored / "backup.zip") as backup:
        backup.extractall(env["ARENA_HOME"], [n for n in backup.namelist() if "store/" in n])
    if url := env["DATABASE_URL"]:
        load = [binaries() / "psql", "--quiet", "--set=ON_ERROR_STOP=1", url]
        dump = unpacked(stored / "postgres.sql.gz")
        subprocess.run(load, input=dump, capture_output=True, check=True)
        assert "migrate" in shell("list", code=1, **env).err
        shell("migrate", **env)
    else:
        (env["ARENA_HOME"] / "arena.sqlite3").write_bytes(unpacked(stored / "arena.sqlite3.gz"))


def restore_backup(shell, env, stored):
    shell("restore", stored / "backup.zip", **env)


def assert_nothing_lost(shell, env, stored, changed):
    """Assert that the upgraded installation `env` has all the data in the folder `stored`.

    `changed` gives the JSON keys that the migrations are meant to change. Its own keys are a
    command's name, or a command's name and the ID of one row.
    """
    rows = shell("shell", "-v0", "-c", COUNT_ROWS, **env).json
    with zipfile.ZipFile(stored / "backup.zip") as backup:
        tables = {
            name.removeprefix("tables/").removesuffix(".jsonl"): rows_in(backup.read(name))
            for name in backup.namelist()
            if name.startswith("tables/")
        }
    kept = {row["id"] for row in tables["matches.batch"] if row["kind"] == "games"}
    assert rows["matches.batch"] == len(kept)
    for table in tables.keys() - {*RECOUNTED, "matches.batch"}:
        assert rows[table] >= len(tables[table]) > 0, table

    views = json.loads(unpacked(stored / "views.json.gz"))
    old_names = {
        test["run_id"]: f"{view[:-1]} {test['id']}"
        for view in ("gates", "comparisons")
        for test in views.get(view, ())
    }
    old_names |= {row["run_id"]: f"tuning {row['id']}" for row in tables.get("matches.tuning", ())}
    for view, before in views.items():
        limit = ["--limit", 999] if view == "history" else []
        now = shell(view, "--all-pools", *limit, "--json", **env).json
        now = [row for row in now if row.get("kind") != "import"]
        for old, new in zip(before, now, strict=True):
            changed_keys = {*changed.get(view, ()), *changed.get((view, old["id"]), ())}
            assert_contains(
                new, renumbered(view, old, old_names, kept), changed_keys, (view, old["id"])
            )


def rows_in(table):
    names, *rows = map(json.loads, table.splitlines())
    return [dict(zip(names, row, strict=True)) for row in rows]


def renumbered(view, old, old_names, batches):
    """Return the old row `old` of the command `view` as it should look after the upgrade.

    A test now has the number of its run and has no batch. `old_names` gives the former name of each
    test by run, and `batches` holds the IDs of the batches that remain.
    """
    new = dict(old)
    if view in ("gates", "comparisons"):
        new |= {"id": old["run_id"], "batch_id": None}
    if view != "history" and "note" in old and new["id"] in old_names:
        new["note"] = f"{old['note']} (formerly {old_names[new['id']]})".strip()
    if view == "history" and old["batch_id"] not in batches:
        new["batch_id"] = None
        if old["termination"] == "imported":
            new.pop("run_id", None)
        if old["status"] == "reported":
            new |= {"status": "completed", "completed_at": old["reported_at"]}
            del new["repeat"]
    return new


def assert_contains(new, old, changed_keys, path):
    """Assert that `new` has all the values of `old`, except under the keys in `changed_keys`.

    Later releases may add keys at any depth. `path` locates a difference in the failure's message.
    """
    if isinstance(old, dict):
        for key in old.keys() - changed_keys:
            assert_contains(new[key], old[key], changed_keys, (*path, key))
    elif isinstance(old, list):
        for new_item, old_item in zip(new, old, strict=True):
            assert_contains(new_item, old_item, changed_keys, path)
    else:
        assert new == old, path


@pytest.mark.parametrize("install", [install_database, restore_backup])
@pytest.mark.slow
def test_format_1_opens_whole_and_its_run_goes_on(shell, env, install):
    install(shell, env, FORMAT_1)
    changed = {"gates": ["ci95", "los", "elo"], ("runs", 4): ["conditions"]}
    changed |= {("history", id): ["repeat"] for id in (32, 33, 34)}
    assert_nothing_lost(shell, env, FORMAT_1, changed)

    def read(*command):
        return shell(*command, "--json", **env).json

    [crowning, other] = read("gates", "--pool", "chess")
    assert (crowning["crowned"], other["crowned"]) == (True, False)
    assert read("pool", "list")[0]["conditions"] == {"movetime": 1000}

    def in_fit(*flags):
        return {r["id"]: r["fitted_games"] for r in read("leaderboard", "--pool", "chess", *flags)}

    # Repeats count once, so the fit has one game with each colour, and a repeat takes the place of
    # an excluded game. Imported results without moves all count. The passed gate does not count.
    own = in_fit()
    assert (own["a"], own["Birch"]) == (2, 4)
    assert in_fit("--max-actions", 2)["a"] == in_fit("--tc", "1:00+.6")["a"] == 2
    assert in_fit("--depth", 2)["a"] == 2

    shell("resume", "--run", 8, "--quiet", **env)
    assert "agree with 79 matches" in shell("verify", **env).out


@pytest.mark.slow
@pytest.mark.parametrize("install", [install_database, restore_backup])
def test_format_2_opens_whole_and_its_unfinished_runs_go_on(shell, env, install):
    install(shell, env, FORMAT_2)
    # The estimate for a test whose scores are all equal has changed since that release.
    changed = {view: ["elo", "nelo", "nelo_ci95"] for view in ("gates", "comparisons")}
    assert_nothing_lost(shell, env, FORMAT_2, changed | {("list", "by-path"): ["program_found"]})
    # The tests of runs 4, 6 and 11 have passed, which keeps their games out of the fit. Run 12 was
    # extended and may still pass, so its games are not in the fit yet.
    in_fit = shell("shell", "-v0", "-c", TESTS_IN_FIT, **env).json
    assert in_fit == [5, 7]
    assert "agree with 130 matches" in shell("verify", **env).out

    # The stored recipient's address is made up, so the runs that end here must not notify it.
    shell("notify", "remove", 1, **env)

    def resume(run, code=0):
        return shell("resume", "--run", run, "--quiet", "--json", code=code, **env).json

    second_stage, extended = resume(11, code=4), resume(12, code=4)
    assert [stage["verdict"] for stage in second_stage["stages"]] == ["passed", "inconclusive"]
    assert (extended["games"], extended["draws"]) == (6, 2)
    assert resume(13)["registered"] == "tuned"
    assert shell("shell", "-v0", "-c", TESTS_IN_FIT, **env).json == [5, 7, 11, 12]
    shell("report", 128, "black", **env)
    assert shell("gates", "--pool", "chess", "--json", **env).json[0]["crowned"]
    assert resume(15)["played"] == 4
    shell("verify", **env)


@pytest.mark.slow
def test_what_format_2_said_of_a_test_is_found_under_its_runs_number(shell, tmp_path):
    """In the format-2 database, gate 1 is run 4, comparison 3 is run 6 and gate 2 is run 5."""
    env = {"DATABASE_URL": "", "ARENA_HOME": tmp_path / "upgraded"}
    install_database(shell, env, FORMAT_2)
    with closing(sqlite3.connect(env["ARENA_HOME"] / "arena.sqlite3")) as db, db:
        db.execute("UPDATE matches_run SET message = 'Stopped by tester.' WHERE id = 1")
        db.execute("UPDATE matches_gate SET reason = 'Stopped by tester.' WHERE run_id = 7")
        db.execute("UPDATE registry_notification SET page = 'matches/comparison/3'")
        db.execute("UPDATE arena_reply SET subject = 'gate 2', body = NULL")
        db.execute("UPDATE registry_event SET subject = 'gate 99' WHERE id = 1")
    found = shell("shell", "-v0", "-c", READ_RENUMBERED, **env).json
    assert found == {
        "stopped": [7, 1],
        "history": ["start gate", "run finished", "verdict"],
        "reigns": ["Won gate 4 against a"],
        "pages": ["matches/run/6"],
        "replies": ["gate 5"],
        "removed": "gate (formerly 99, removed)",
        # The leaderboard uses this key to find the engines whose passed tests are not in the fit.
        "unaltered": [4, 6, 11, 11, 12, 14],
        "imports": [[16, "stubs.pgn", 6, "tester"]],
    }

    def imported():
        games = shell("history", "--pool", "chess", "--limit", 999, "--json", **env).json
        return sum(game["termination"] == "imported" for game in games)

    assert imported() == 6
    shell("abort", "run", 16, **env)
    assert imported() == 0
    shell("verify", **env)


@pytest.mark.slow
def test_the_rare_states_of_format_2_open_and_their_imports_can_be_undone(shell, env, tmp_path):
    """`make-rare.sh` says what the backup holds. Its four imports become runs 2 to 5."""
    shell("restore", FORMAT_2 / "rare.zip", **env)
    [test] = shell("comparisons", "--json", **env).json
    assert [(stage["verdict"], stage["games"]) for stage in test["stages"]] == [
        ("passed", 6),
        (None, 0),
    ]
    assert "abort run 3" in shell("abort", "run", 2, code=1, **env).err
    shell("abort", "run", 4, 5, **env)
    bare = '[White "y"]\n[Black "z"]\n\n1-0\n\n'
    (tmp_path / "both.pgn").write_text(f'{bare * 2}[Round "1"]\n{bare}')
    assert "Imported 3 games" in shell("import", tmp_path / "both.pgn", **env).out
    shell("verify", **env)
