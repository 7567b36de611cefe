"""What each release stored opens, whole: as a database of either kind, and as a backup."""

import gzip
import json
import subprocess
import zipfile

import pytest

from tests.postgres import binaries
from tests.recorded import DATA
from tests.support import slow

FORMAT_1, FORMAT_2 = DATA / "format-1", DATA / "format-2"
COUNT_ROWS = (
    "import json; from django.apps import apps; "
    "print(json.dumps({m._meta.label_lower: m._base_manager.count() "
    "for m in apps.get_models(include_auto_created=True)}))"
)
TESTS_IN_FIT = (
    "from matches.models import Match; "
    "games = Match.objects.filter(evidence=True, batch__kind='gate'); "
    "print(sorted({*games.values_list('batch__run', flat=True)}))"
)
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
        for name in backup.namelist():
            table = name.removeprefix("tables/").removesuffix(".jsonl")
            if name.startswith("tables/") and table not in RECOUNTED:
                assert rows[table] >= len(backup.read(name).splitlines()) - 1 > 0, table

    for view, before in json.loads(unpacked(stored / "views.json.gz")).items():
        limit = ["--limit", 999] if view == "history" else []
        now = shell(view, "--all-pools", *limit, "--json", **place).json
        for old, new in zip(before, now, strict=True):
            meant = {*changed.get(view, ()), *changed.get((view, old["id"]), ())}
            assert_contains(new, old, meant, (view, old["id"]))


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


@pytest.mark.parametrize("bring", [lay_out_database, slow(restore_backup)])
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
    in_fit = shell("shell", "-v0", "-c", TESTS_IN_FIT, **place).json
    assert in_fit == [5, 7, 12]
    assert "agree with 130 matches" in shell("verify", **place).out

    # The stored address is nobody's, so the runs that end here must not send to it.
    shell("notify", "remove", 1, **place)

    def resume(run, code=0):
        return shell("resume", "--run", run, "--quiet", "--json", code=code, **place).json

    second_stage, extended = resume(11, code=4), resume(12, code=4)
    assert [stage["verdict"] for stage in second_stage["stages"]] == ["passed", "inconclusive"]
    assert (extended["games"], extended["draws"]) == (6, 2)
    assert resume(13)["registered"] == "tuned"
    shell("report", 128, "black", **place)
    assert shell("gates", "--pool", "chess", "--json", **place).json[0]["crowned"]
    assert resume(15)["played"] == 4
    shell("verify", **place)
