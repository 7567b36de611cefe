"""What the first release stored opens, whole: as a database of either kind, and as a backup."""

import gzip
import json
import subprocess
import zipfile

import pytest

from tests.postgres import binaries
from tests.recorded import DATA

FORMAT_1 = DATA / "format-1"
# What the migrations are meant to change. Everything else must read as it did.
CHANGED = {("runs", 4): "conditions", **{("history", id): "repeat" for id in (32, 33, 34)}}
COUNT_ROWS = (
    "import json; from django.apps import apps; "
    "print(json.dumps({m._meta.label_lower: m._base_manager.count() "
    "for m in apps.get_models(include_auto_created=True)}))"
)
RECOUNTED = ("matches.pairtally", "matches.enginetally")


def unpacked(name):
    return gzip.decompress((FORMAT_1 / name).read_bytes())


@pytest.fixture(params=["sqlite", "postgresql"])
def place(request, tmp_path):
    url = request.getfixturevalue("postgres").url if request.param == "postgresql" else ""
    return {"DATABASE_URL": url, "ARENA_HOME": tmp_path / "upgraded"}


def lay_out_database(shell, place):
    with zipfile.ZipFile(FORMAT_1 / "backup.zip") as backup:
        backup.extractall(place["ARENA_HOME"], [n for n in backup.namelist() if "store/" in n])
    if url := place["DATABASE_URL"]:
        load = [binaries() / "psql", "--quiet", "--set=ON_ERROR_STOP=1", url]
        subprocess.run(load, input=unpacked("postgres.sql.gz"), capture_output=True, check=True)
        assert "migrate" in shell("list", code=1, **place).err
        shell("migrate", **place)
    else:
        (place["ARENA_HOME"] / "arena.sqlite3").write_bytes(unpacked("arena.sqlite3.gz"))


def restore_backup(shell, place):
    shell("restore", FORMAT_1 / "backup.zip", **place)


@pytest.mark.parametrize("bring", [lay_out_database, restore_backup])
def test_format_1_opens_whole_and_its_run_goes_on(shell, place, bring):
    bring(shell, place)

    def read(*command):
        return shell(*command, "--json", **place).json

    rows = shell("shell", "-v0", "-c", COUNT_ROWS, **place).json
    with zipfile.ZipFile(FORMAT_1 / "backup.zip") as backup:
        for name in backup.namelist():
            table = name.removeprefix("tables/").removesuffix(".jsonl")
            if name.startswith("tables/") and table not in RECOUNTED:
                assert rows[table] >= len(backup.read(name).splitlines()) - 1 > 0, table

    for view, before in json.loads(unpacked("views.json.gz")).items():
        now = read(view, "--all-pools", *(["--limit", 999] if view == "history" else []))
        for old, new in zip(before, now, strict=True):
            keys = old.keys() - {CHANGED.get((view, old["id"])), "ci95", "los", "elo"}
            for artifact in new.get("artifacts", ()):
                assert artifact.pop("directory") is False
            assert {key: new[key] for key in keys} == {key: old[key] for key in keys}

    [crowning, other] = read("gates", "--pool", "chess")
    assert (crowning["crowned"], other["crowned"]) == (True, False)
    assert read("pool", "list")[0]["conditions"] == {"movetime": 1000}

    def in_fit(*flags):
        return {r["id"]: r["fitted_games"] for r in read("leaderboard", "--pool", "chess", *flags)}

    # Each colour has one game, and an excluded one is replaced by its replay. Stubs all count.
    own = in_fit()
    assert (own["a"], own["Birch"]) == (2 + crowning["games"], 4)
    assert in_fit("--max-actions", 2)["a"] == in_fit("--tc", "1:00+.6")["a"] == 2
    assert in_fit("--depth", 2)["a"] == 2

    shell("resume", "--run", 8, "--quiet", **place)
    assert "agree with 79 matches" in shell("verify", **place).out
