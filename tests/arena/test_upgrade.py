"""What each release stored opens, whole: as a database of either kind, and as a backup."""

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
NAMES = """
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
RECOUNTED = ("matches.pairtally", "matches.resulttally", "matches.enginetally")


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def place(request, tmp_path):
    url = request.getfixturevalue("postgres").url if request.param == "postgresql" else ""
    return {"DATABASE_URL": url, "ARENA_HOME": tmp_path / "upgraded"}


def unpacked(path):
    return gzip.decompress(path.read_bytes())


def lay_out_database(shell, place, stored):
    with zipfile.ZipFile(stored / "backup.zip") as backup:
        backup.extractall(place["ARENA_HOME"], [n for n in backup.namelist() if "store/" in n])
    if url := place["DATABASE_URL"]:
        load = [binaries() / "psql", "--quiet", "--set=ON_ERROR_STOP=1", url]
        dump = unpacked(stored / "postgres.sql.gz")
        subprocess.run(load, input=dump, capture_output=True, check=True)
        assert "migrate" in shell("list", code=1, **place).err
        shell("migrate", **place)
    else:
        (place["ARENA_HOME"] / "arena.sqlite3").write_bytes(unpacked(stored / "arena.sqlite3.gz"))


def restore_backup(shell, place, stored):
    shell("restore", stored / "backup.zip", **place)


def assert_whole(shell, place, stored, changed):
    """`changed` has, by view and ID, the keys that the migrations are meant to change."""
    rows = shell("shell", "-v0", "-c", COUNT_ROWS, **place).json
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
        now = shell(view, "--all-pools", *limit, "--json", **place).json
        now = [row for row in now if row.get("kind") != "import"]
        for old, new in zip(before, now, strict=True):
            meant = {*changed.get(view, ()), *changed.get((view, old["id"]), ())}
            assert_contains(new, renumbered(view, old, old_names, kept), meant, (view, old["id"]))


def rows_in(table):
    names, *rows = map(json.loads, table.splitlines())
    return [dict(zip(names, row, strict=True)) for row in rows]


def renumbered(view, old, old_names, batches):
    """Return a row as it is now that a test has its run's number and no batch."""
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


def assert_contains(new, old, meant, path):
    """Later releases may add keys at any depth."""
    if isinstance(old, dict):
        for key in old.keys() - meant:
            assert_contains(new[key], old[key], meant, (*path, key))
    elif isinstance(old, list):
        for new_item, old_item in zip(new, old, strict=True):
            assert_contains(new_item, old_item, meant, path)
    else:
        assert new == old, path


@pytest.mark.parametrize("bring", [lay_out_database, restore_backup])
@pytest.mark.slow
def test_format_1_opens_whole_and_its_run_goes_on(shell, place, bring):
    bring(shell, place, FORMAT_1)
    changed = {"gates": ["ci95", "los", "elo"], ("runs", 4): ["conditions"]}
    changed |= {("history", id): ["repeat"] for id in (32, 33, 34)}
    assert_whole(shell, place, FORMAT_1, changed)

    def read(*command):
        return shell(*command, "--json", **place).json

    [crowning, other] = read("gates", "--pool", "chess")
    assert (crowning["crowned"], other["crowned"]) == (True, False)
    assert read("pool", "list")[0]["conditions"] == {"movetime": 1000}

    def in_fit(*flags):
        return {r["id"]: r["fitted_games"] for r in read("leaderboard", "--pool", "chess", *flags)}

    # Each colour has one game, and an excluded one is replaced by its replay. Stubs all count, and
    # the gate that passed does not.
    own = in_fit()
    assert (own["a"], own["Birch"]) == (2, 4)
    assert in_fit("--max-actions", 2)["a"] == in_fit("--tc", "1:00+.6")["a"] == 2
    assert in_fit("--depth", 2)["a"] == 2

    shell("resume", "--run", 8, "--quiet", **place)
    assert "agree with 79 matches" in shell("verify", **place).out


@pytest.mark.slow
@pytest.mark.parametrize("bring", [lay_out_database, restore_backup])
def test_format_2_opens_whole_and_its_unfinished_runs_go_on(shell, place, bring):
    bring(shell, place, FORMAT_2)
    # Scores that are all alike have another estimate now.
    changed = {view: ["elo", "nelo", "nelo_ci95"] for view in ("gates", "comparisons")}
    assert_whole(shell, place, FORMAT_2, changed | {("list", "by-path"): ["program_found"]})
    # Of these engines' gates and comparisons, those of runs 4, 6 and 11 have passed.
    # Run 12 was extended and may still pass, so its games wait.
    in_fit = shell("shell", "-v0", "-c", TESTS_IN_FIT, **place).json
    assert in_fit == [5, 7]
    assert "agree with 130 matches" in shell("verify", **place).out

    # The stored address is nobody's, so the runs that end here must not send to it.
    shell("notify", "remove", 1, **place)

    def resume(run, code=0):
        return shell("resume", "--run", run, "--quiet", "--json", code=code, **place).json

    second_stage, extended = resume(11, code=4), resume(12, code=4)
    assert [stage["verdict"] for stage in second_stage["stages"]] == ["passed", "inconclusive"]
    assert (extended["games"], extended["draws"]) == (6, 2)
    assert resume(13)["registered"] == "tuned"
    assert shell("shell", "-v0", "-c", TESTS_IN_FIT, **place).json == [5, 7, 11, 12]
    shell("report", 128, "black", **place)
    assert shell("gates", "--pool", "chess", "--json", **place).json[0]["crowned"]
    assert resume(15)["played"] == 4
    shell("verify", **place)


@pytest.mark.slow
def test_what_format_2_said_of_a_test_is_found_under_its_runs_number(shell, tmp_path):
    """In that database, gate 1 is run 4, comparison 3 is run 6 and gate 2 is run 5."""
    place = {"DATABASE_URL": "", "ARENA_HOME": tmp_path / "upgraded"}
    lay_out_database(shell, place, FORMAT_2)
    with closing(sqlite3.connect(place["ARENA_HOME"] / "arena.sqlite3")) as db, db:
        db.execute("UPDATE matches_run SET message = 'Stopped by tester.' WHERE id = 1")
        db.execute("UPDATE matches_gate SET reason = 'Stopped by tester.' WHERE run_id = 7")
        db.execute("UPDATE registry_notification SET page = 'matches/comparison/3'")
        db.execute("UPDATE arena_reply SET subject = 'gate 2', body = NULL")
        db.execute("UPDATE registry_event SET subject = 'gate 99' WHERE id = 1")
    found = shell("shell", "-v0", "-c", NAMES, **place).json
    assert found == {
        "stopped": [7, 1],
        "history": ["start gate", "run finished", "verdict"],
        "reigns": ["Won gate 4 against a"],
        "pages": ["matches/run/6"],
        "replies": ["gate 5"],
        "removed": "gate (formerly 99, removed)",
        # The leaderboard finds by this key the engines whose passed tests are out of the fit.
        "unaltered": [4, 6, 11, 11, 12, 14],
        "imports": [[16, "stubs.pgn", 6, "tester"]],
    }

    def imported():
        games = shell("history", "--pool", "chess", "--limit", 999, "--json", **place).json
        return sum(game["termination"] == "imported" for game in games)

    assert imported() == 6
    shell("abort", "run", 16, **place)
    assert imported() == 0
    shell("verify", **place)


@pytest.mark.slow
def test_the_rare_states_of_format_2_open_and_their_imports_can_be_undone(shell, place, tmp_path):
    """`make-rare.sh` says what the backup holds. Its four imports become runs 2 to 5."""
    shell("restore", FORMAT_2 / "rare.zip", **place)
    [test] = shell("comparisons", "--json", **place).json
    assert [(stage["verdict"], stage["games"]) for stage in test["stages"]] == [
        ("passed", 6),
        (None, 0),
    ]
    assert "abort run 3" in shell("abort", "run", 2, code=1, **place).err
    shell("abort", "run", 4, 5, **place)
    bare = '[White "y"]\n[Black "z"]\n\n1-0\n\n'
    (tmp_path / "both.pgn").write_text(f'{bare * 2}[Round "1"]\n{bare}')
    assert "Imported 3 games" in shell("import", tmp_path / "both.pgn", **place).out
    shell("verify", **place)
