"""Tests of self-play in the API, on the site, in a backup and in the client."""

import gzip
import json
from dataclasses import replace

import pytest

from arena.admin import links
from arena.client import Arena, InvalidError, RunFailedError
from matches.models import Run, Shard
from registry.formats.training_data import Folder
from runner import tasks
from runner.services import workers
from tests.arena.api.conftest import api  # noqa: F401 (a fixture)
from tests.runner.test_selfplay_leases import shard_of
from tests.support import AGENTS

# ruff: noqa: F811


@pytest.fixture
def played(api, arena):
    """Return a finished self-play run of three games, in which one more game was forfeited."""
    arena("pool", "update", "default", "--game", "chess")
    api("POST selfplay-runs/", {"engine": "a", "games": 3}, 201, "operator")
    source = tasks.source_for(workers.WorkerConfig("here", 1), lambda: True)
    source.sign_on()
    source.report_shard(lease := source.claim(), shard_of(lease), None)
    faulty = replace(shard_of(lease := source.claim(), 0, forfeits=1), causes=["<b>It crashed."])
    source.report_shard(lease, faulty, None)
    while lease := source.claim():
        source.report_shard(lease, shard_of(lease), None)
    return Run.objects.get()


def test_the_api_lists_serves_and_deletes_shards(played, api, browser):
    route = f"selfplay-runs/{played.pk}/"
    found = api(f"GET {route}", role="viewer")
    assert (found["played"], found["positions"], found["forfeits"]) == (3, 30, 1)
    assert (found["complete"], found["duplicate_share"]) == (True, 0)
    assert [one["number"] for one in api(f"GET {route}shards/?after=1")["results"]] == [2, 3]
    assert json.loads(gzip.decompress(api(f"GET {route}shards/1/").getvalue())) == {"number": 1}
    api(f"POST {route}delete-shards/", {"through": 1}, 403, "viewer")
    assert api(f"POST {route}delete-shards/", {"through": 1}, role="operator") == {"deleted": 1}
    assert "was deleted" in api(f"GET {route}shards/1/", status=404)["detail"]
    api(f"GET {route}shards/2/")
    api(f"GET {route}shards/{10**30}/", status=404)


def test_only_a_maintainer_gives_the_engine_words_of_their_own(api):
    body = {"engine": "a", "games": 3, "genfens": True, "genfens_args": "out file"}
    api("POST selfplay-runs/", body, 403, "operator")
    api("POST selfplay-runs/", body, 201)


def test_the_site_starts_self_play(act):
    assert "Waiting for a worker" in act(
        Run, "selfplay", pool="default", engine="b", games=7, random_plies=3
    )
    run = Run.objects.get()
    assert (run.focus_id, run.games, run.selfplay.random_plies) == ("b", 7, 3)


def test_the_site_shows_the_totals_and_deletes_the_shards(played, browser, act):
    viewer = browser("viewer")
    page = viewer.get(links.page_of(played)).text
    assert "Left out and replaced: 1 forfeit" in page
    assert "&lt;b&gt;It crashed." in page
    assert "Self-play of a" in viewer.get(links.listing("run")).text
    download = viewer.get(f"{links.listing('run')}{played.pk}/shards/1/")
    assert json.loads(gzip.decompress(download.getvalue())) == {"number": 1}
    assert "Deleted 3 shards" in act(played, "delete_shards")
    assert {bytes(shard.content) for shard in Shard.objects.all()} == {b""}


@pytest.mark.slow
def test_a_backup_has_the_shards(transactional_db, played, arena, shell, tmp_path):
    arena("backup", "copy.zip")
    elsewhere = {"DATABASE_URL": "", "ARENA_HOME": tmp_path / "restored"}
    shell("restore", "copy.zip", **elsewhere)
    shell("shards", played.pk, "--out", "data", **elsewhere)
    files = (tmp_path / "data").iterdir()
    assert sorted(json.loads(file.read_text())["number"] for file in files) == [1, 3, 4]


@pytest.mark.slow
def test_the_client_streams_saves_and_hears_of_a_failure(tmp_path, new_database, mark):
    pytest.importorskip("pyspiel")
    with Arena.local(jobs=2, home=new_database(tmp_path / "arena.sqlite3").parent) as arena:
        pool = arena.pool("four", game="openspiel:connect_four", nodes=1)
        pool.update(champion=pool.register("x", agent=f"{AGENTS}:Explorer"))
        endless = pool.selfplay(games=10**9, follow_champion=True)
        games = endless.samples()
        assert next(games)["engine"] == "x"
        pool.update(champion=pool.register("y", parent="x"))
        seen = 1 + next(n for n, game in enumerate(games, 1) if game["engine"] == "y")
        with pytest.warns(UserWarning, match="was asked for before"):
            assert pool.selfplay(games=10**9, follow_champion=True).run_id == endless.run_id
        endless.stop()
        seen += sum(1 for _ in games)
        assert seen == endless.refresh().data["played"]

        run = pool.selfplay(games=40, out=tmp_path / "data")
        lines = [
            line for f in sorted(run.save(tmp_path / "data")) for line in f.read_text().splitlines()
        ]
        assert list(map(json.loads, lines)) == list(pool.runs(kind="selfplay")[0].samples())
        assert len(lines) == len(list(arena.run(run.run_id).samples())) == 40
        assert run.delete_shards(through=1) == 1
        with pytest.warns(UserWarning, match="deleted shards"):
            assert len(list(run.samples())) == 39
        with pytest.raises(InvalidError, match="is for chess"):
            pool.selfplay(games=1, out=tmp_path / "text", format="text")

        broken = pool.register("z", parent="x", options={"fault": "nan"})
        with pytest.raises(RunFailedError, match="cannot be stored as JSON"):
            list(pool.selfplay(broken, games=5).samples())

        chess = arena.pool("chess", game="chess", nodes=1)
        agent = chess.register("c", agent=f"{AGENTS}:Explorer")
        for named in (agent, None):
            with pytest.raises(InvalidError, match="an agent gives none"):
                chess.selfplay(named, games=1, out=tmp_path / "text", format="text")
        assert chess.runs() == []


@pytest.mark.slow
def test_a_script_that_died_while_saving_completes_its_folder(tmp_path, new_database, monkeypatch):
    pytest.importorskip("pyspiel")
    write, out = Folder.write, tmp_path / "data"

    def die_after_one(folder, file, shard):
        write(folder, file, shard)
        raise KeyboardInterrupt

    def lines():
        return sum(len(file.read_text().splitlines()) for file in out.glob("*.jsonl"))

    with Arena.local(jobs=1, home=new_database(tmp_path / "arena.sqlite3").parent) as arena:
        pool = arena.pool("four", game="openspiel:connect_four", nodes=1)
        pool.register("x", agent=f"{AGENTS}:Explorer")
        with monkeypatch.context() as patch:
            patch.setattr(Folder, "write", die_after_one)
            with pytest.raises(KeyboardInterrupt):
                pool.selfplay(games=10, out=out)
        pool.runs()[0].wait()
        with pytest.warns(UserWarning, match="was asked for before"):
            pool.selfplay(games=10, out=out)
        assert lines() == 10
        pool.selfplay(games=10, out=out)
        assert lines() == 20
        assert all(file.suffix == ".jsonl" for file in out.iterdir())
