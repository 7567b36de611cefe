"""Tests the leases and shards of self-play, with made-up reports in place of games."""

import base64
import errno
import gzip
import json
import os
import random
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from unittest.mock import Mock

import chess
import httpx
import pytest
from django.utils import timezone

from matches.models import Chunk, Run, SelfPlay, Shard
from matches.rating import duplicates
from matches.services.ledger import streaks
from matches.services.runs import selfplay
from matches.services.runs.lifecycle import RunOwner
from registry.errors import ArenaError
from registry.formats import training_data
from registry.models import Pin
from registry.services.audit import Actor
from runner import tasks
from runner.messages import Death, Declined, Lease, SelfPlayLease, ShardReport
from runner.services import probing, workers
from tests.repositories import RECIPE
from tests.runner.conftest import SOURCES
from tests.support import assert_ledger_consistent


def shard_of(lease, games=None, forfeits=0, seconds=0.001):
    """Return a report of the first `games` games of `lease`, or of all its games by default."""
    numbers = range(lease.first, lease.first + (lease.games if games is None else games))
    lines = [json.dumps({"number": number + 1}) for number in numbers]
    content = base64.b64encode(training_data.pack(lines)).decode()
    return ShardReport(
        content, len(lines), 10 * len(lines), list(numbers), forfeits, 0, [], seconds
    )


def play(source, **details):
    """Claim a lease from `source`, report a shard for it, and return the lease."""
    lease = source.claim()
    source.report_shard(lease, shard_of(lease, **details), None)
    return lease


def stored_numbers():
    shards = (bytes(shard.content) for shard in Shard.objects.all())
    return sorted(game["number"] for one in shards for game in training_data.games_in(one))


def expire_leases():
    """Make every self-play lease expire now."""
    Chunk.objects.leased().update(lease_until=timezone.now() - timedelta(seconds=1))


@pytest.fixture
def worker(trio, site_in_process):
    """Return a function that signs on a named worker and returns its job source."""
    trio("pool", "update", "default", "--game", "chess", "--depth", 1, "--no-book")

    def worker(name="first", through="database", jobs=1):
        config = workers.WorkerConfig(name, jobs, url=SOURCES[through])
        source = tasks.source_for(config, lambda: True)
        source.sign_on()
        return source

    return worker


@pytest.fixture
def start(arena, worker):
    """Return a function that starts a detached self-play run and returns its ID."""
    return lambda *flags, games=100: arena.json("selfplay", *flags, "--games", games, "--detach")[
        "id"
    ]


def test_a_shard_whose_answer_was_lost_counts_once(worker, start, site_in_process):
    start("a", games=1)
    source = worker(through="http")

    def lose(_response):
        raise httpx.ReadError("cut off")

    site_in_process.append(lose)
    lease = source.claim()
    site_in_process.append(lose)
    source.report_shard(lease, shard_of(lease), None)
    assert (stored_numbers(), Run.objects.get().status) == ([1], "finished")


def test_whatever_workers_do_a_run_ends_with_each_game_once(worker, start):
    start("a", games=60)
    rng, sources, held = random.Random(3), [worker("one"), worker("two")], []
    while Run.objects.get().is_active:
        source = rng.choice(sources)
        if (choice := rng.random()) < 0.45 and (lease := source.claim()):
            held.append((source, lease))
        elif choice > 0.9:
            expire_leases()
        elif held:
            source, lease = rng.choice(held)
            games = rng.choice([lease.games, rng.randint(0, lease.games)])
            lost = rng.randint(0, min(lease.games - games, 1))
            source.report_shard(lease, shard_of(lease, games, lost, seconds=games / 4), None)
            if rng.random() < 0.8:
                held.remove((source, lease))
    numbers, forfeits = stored_numbers(), SelfPlay.objects.get().forfeits
    assert len(numbers) == len(set(numbers)) == Run.objects.get().played == 60
    assert max(numbers) == 60 + forfeits > 60
    assert not Chunk.objects.exists()


def test_a_worker_that_was_cut_off_may_report_until_its_games_are_needed(worker, start):
    start("a", games=2)
    away, other = worker("away"), worker("other")
    lease = away.claim()
    expire_leases()
    assert play(other).first == 1
    away.report_shard(lease, shard_of(lease), None)
    assert stored_numbers() == [1, 2]


@pytest.mark.parametrize(
    "change",
    [
        {"games": 0},
        {"content": "!"},
        {"content": base64.b64encode(gzip.compress(b"{}\n")[:-3]).decode()},
        {"forfeits": 1},
    ],
)
def test_a_shard_that_differs_from_its_report_is_refused(worker, start, change):
    start("a")
    lease = (source := worker()).claim()
    with pytest.raises(ArenaError):
        source.report_shard(lease, replace(shard_of(lease), **change), None)
    assert (Run.objects.get().played, Shard.objects.count()) == (0, 0)


def test_chunks_grow_to_a_minute_and_shrink_at_the_end(worker, start):
    start("a", games=2000)
    source, sizes = worker(jobs=2), []
    while lease := source.claim():
        sizes.append(lease.games)
        SelfPlay.objects.update(last_shard_at=None)
        source.report_shard(lease, shard_of(lease, seconds=lease.games / 2), None)
    assert (sizes[0], max(sizes), sizes[-1], sum(sizes)) == (1, 120, 1, 2000)
    assert len(sizes) < 60


def test_new_chunks_go_to_the_new_champion(worker, start, arena):
    arena("pool", "update", "default", "--champion", "a")
    start("--follow-champion")
    lease = (source := worker()).claim()
    assert source.renew_selfplay(lease) == SelfPlayLease.GO_ON
    arena("pool", "update", "default", "--champion", "b")
    assert source.renew_selfplay(lease) == SelfPlayLease.REPORT_AFTER_GAME
    source.report_shard(lease, shard_of(lease), None)
    assert play(source).job["white"]["engine"] == "b"
    assert [shard.engine_id for shard in Shard.objects.listed()] == ["a", "b"]


@pytest.mark.parametrize(("priority", "is_called_away"), [(1, True), (0, True), (-1, False)])
def test_a_test_does_not_wait_for_a_long_chunk(worker, start, arena, priority, is_called_away):
    start("a")
    lease = (source := worker()).claim()
    arena("compare", "b", "c", "--games", 20, "--priority", priority, "--detach")
    assert (source.renew_selfplay(lease) != SelfPlayLease.GO_ON) == is_called_away
    assert isinstance(worker("second").claim(), Lease) == is_called_away


def test_equal_runs_share_the_workers(worker, start, arena):
    start("a")
    arena("compare", "b", "c", "--games", 20, "--detach")
    leases = [worker(f"w{number}").claim() for number in range(4)]
    assert sum(isinstance(lease, SelfPlayLease) for lease in leases) == 2


def test_an_engines_cap_covers_self_play_and_matches(worker, start, arena):
    arena("update", "a", "--max-parallel", 1)
    start("a")
    source, other = worker(), worker("other")
    lease = source.claim()
    arena("compare", "a", "b", "--games", 2, "--priority", 1, "--detach")
    assert other.claim() is None
    source.report_shard(lease, shard_of(lease), None)
    assert isinstance(other.claim(), Lease)
    assert source.claim() is None


@pytest.mark.parametrize(("action", "kept"), [("stop", 1), ("pause", 1), ("abort run", 0)])
def test_games_that_were_played_before_a_halt(worker, start, arena, action, kept):
    run = start("a")
    lease = (source := worker()).claim()
    assert "0 matches" not in arena(*action.split(), run).out
    assert source.renew_selfplay(lease) != SelfPlayLease.GO_ON
    assert SelfPlay.objects.get().is_complete == (not kept)
    source.report_shard(lease, shard_of(lease), None)
    assert (Run.objects.get().played, source.claim()) == (kept, None)
    assert_ledger_consistent()


def test_no_shard_comes_after_a_run_was_called_complete(worker, start, arena):
    run = start("a")
    lease = (source := worker()).claim()
    arena("stop", run)
    expire_leases()
    assert SelfPlay.objects.get().is_complete
    source.report_shard(lease, shard_of(lease), None)
    assert not Shard.objects.exists()


def test_the_run_breaks_only_when_every_worker_has_declined(worker, start):
    start("a")
    first, second = worker(), worker("second")
    lease = first.claim()
    first.report_shard(lease, shard_of(lease, 0), Declined("it is not here"))
    assert (first.claim(), Run.objects.get().status) == (None, "active")
    lease = second.claim()
    second.report_shard(lease, shard_of(lease, 0), Declined("nor here"))
    assert "cannot play a: nor here" in Run.objects.get(status="failed").message


@pytest.mark.parametrize("games_before", [0, 1])
def test_files_that_appear_are_tracked_only_until_the_engine_has_played(
    worker, start, games_before
):
    start("a")
    Pin.objects.create(engine_id="a", host="elsewhere", files={}, used=True)
    source = worker()
    if games_before:
        play(source)
    lease = source.claim()
    source.report_shard(lease, shard_of(lease, 0), Declined("it lacks its network"))
    assert Pin.objects.get(engine="a").used == bool(games_before)
    streaks.note_failed_start("a")
    assert Pin.objects.get(engine="a").used == bool(games_before)


def test_games_that_kill_three_workers_break_the_run(worker, start):
    start("a")
    source = worker()
    for _ in range(3):
        assert source.claim().first == 0
        source.heartbeat(Death(os.getpid(), "It was killed by signal 11."))
    assert "3 workers have died" in Run.objects.get(status="failed").message


def test_a_disabled_engine_breaks_its_run_until_it_is_enabled(worker, start, arena):
    run = start("a")
    arena("disable", "a")
    assert worker().claim() is None
    assert "a is disabled" in Run.objects.get(status="failed").message
    arena("enable", "a")
    assert start("a") == run
    assert Run.objects.get().is_active


def test_only_an_unfinished_run_is_given_for_the_same_request(worker, start):
    run = start("a", games=1)
    assert start("a", games=1) == run
    others = [start(*flags, games=1) for flags in (["b"], ["a", "--depth", 2], ["a", "--again"])]
    assert len({run, *others}) == 4
    source = worker()
    for _ in range(4):
        play(source)
    assert start("a", games=1) > max(others)


def test_a_new_run_names_the_unfinished_one_that_has_games_in_its_folder(worker):
    def start(engine, folder):
        request = selfplay.SelfPlayRequest(engine=engine, games=10)
        folder = training_data.Folder(folder)
        return selfplay.start(request, {}, RunOwner(), folder, actor=Actor("me", "command"))

    first = start("a", "data")
    play(worker())
    assert start("b", "other").notes == []
    [note] = start("b", "data").notes
    assert f"`resume --run {first.pk}`" in note


def test_a_new_champions_run_names_the_unfinished_one_of_the_last(worker, start, arena):
    arena("pool", "update", "default", "--champion", "a")
    first = start()
    arena("pool", "update", "default", "--champion", "b")
    unrelated = start(games=7), start("c")
    assert [Run.objects.get(pk=run).notes for run in unrelated] == [[], []]
    [note] = Run.objects.get(pk=start()).notes
    assert f"Run {first} " in note


def test_a_moved_branchs_run_names_the_unfinished_one_of_its_last_commit(start, arena, tiny):
    arena("source", "add", "mine", "--repo", tiny, *RECIPE)
    first = start("mine@patch")
    tiny.commit("Go on")
    [note] = Run.objects.get(pk=start("mine@patch")).notes
    assert f"Run {first} of {tiny.id('patch~')}" in note


def test_a_champion_without_scores_does_not_hold_up_the_others_text(worker, start, arena):
    arena("pool", "update", "default", "--champion", "a")
    run, source = start("--follow-champion"), worker()
    for score in (None, 25):
        game = {"engine": "a", "opening": chess.STARTING_FEN, "actions": ["e2e4"], "result": 1}
        content = training_data.pack([json.dumps(game | {"scores": [score]})])
        shard = replace(
            shard_of(lease := source.claim(), 1), content=base64.b64encode(content).decode()
        )
        source.report_shard(lease, shard, None)
    write = ("shards", run, "--out", "data", "--format", "text")
    written = arena(*write)
    assert "has reported no scores" in written.err
    assert "It lacks 1 game without scores" in written.out
    [file] = Path("data").iterdir()
    assert file.read_text() == f"{chess.STARTING_FEN} | 25 | 1.0\n"
    assert "has reported no scores" in arena.refused(*write, "--delete")
    assert not any(shard.deleted for shard in Shard.objects.all())


def test_only_the_engine_that_plays_is_probed(start, arena):
    arena("pool", "update", "default", "--champion", "c")
    runs = start("b"), start("--follow-champion")
    players = [probing.players_of(Run.objects.get(pk=run)) for run in runs]
    assert [[engine.pk for engine in some] for some in players] == [["b"], ["c"]]


def test_written_shards_can_be_deleted_and_their_engine_stays(worker, start, arena):
    run, source = start("a"), worker()
    play(source)
    assert "has 1 game" in arena("shards", run, "--out", "data", "--delete").out
    play(source, games=2)
    assert [one["deleted"] for one in arena.json("shards", run)] == [True, False]
    assert SelfPlay.objects.get().size == len(Shard.objects.get(number=2).content)
    assert "has 3 games" in arena("shards", run, "--out", "data").out
    assert "It lacks 1 game whose" in arena("shards", run, "--out", "other").out
    assert len(list(Path("data").iterdir())) == 2
    assert "self-play run" in arena.refused("remove", "a")
    assert "are in shards" in arena.refused("export", "--run", run)


def test_no_shard_is_deleted_while_its_file_has_lost_games(worker, start, arena):
    run = start("a")
    play(worker())
    arena("shards", run, "--out", "data")
    [file] = Path("data").iterdir()
    whole = file.read_bytes()
    file.write_bytes(b"")
    assert f"{file.name} has changed" in arena.refused("shards", run, "--out", "data", "--delete")
    assert (stored_numbers(), file.read_bytes()) == ([1], b"")
    file.unlink()
    arena("shards", run, "--out", "data")
    assert "Deleted 1 shard" in arena("shards", run, "--out", "data", "--delete").out
    assert file.read_bytes() == whole


def test_asking_for_more_games_leads_to_another_selfplay_run(worker, start, arena):
    assert "`selfplay" in arena.refused("extend", start("a"), "--games", 2)


@pytest.mark.parametrize(
    ("code", "failing"),
    [(errno.ENOSPC, ["os.fsync"]), (errno.EROFS, ["os.fsync", "pathlib.Path.unlink"])],
)
def test_no_shard_is_deleted_when_the_disk_fails(worker, start, arena, monkeypatch, code, failing):
    run = start("a")
    play(worker())
    with monkeypatch.context() as patch:
        for name in failing:
            patch.setattr(name, Mock(side_effect=OSError(code, os.strerror(code))))
        refusal = arena.refused("shards", run, "--out", "data", "--delete")
    assert f"{os.strerror(code)}. The arena keeps the games" in refusal
    assert (stored_numbers(), list(Path("data").glob("*.jsonl"))) == ([1], [])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "has no champion. Name the engine"),
        (["a", "--follow-champion"], "name no engine"),
        (["a", "--games", 0], "--games must be from 1"),
        (["a", "--random-plies", 101], "from 0 to 100"),
        (["a", "--genfens", "--book", "balanced"], "name no others"),
        (["a", "--genfens-args", "x"], "no effect without --genfens"),
        (["a", "--format", "text"], "name a directory"),
        (["learner"], "changes as it plays"),
    ],
)
def test_a_request_that_cannot_be_met_starts_nothing(worker, arena, flags, message):
    arena("register", "learner", "--command", "./learner", "--training")
    assert message in arena.refused("selfplay", "--games", 5, "--detach", *flags)
    assert not Run.objects.exists()


@pytest.mark.parametrize(
    ("distinct", "shard_size", "tolerance"),
    [(2**47, 500, 0), (1000, 500, 0), (50_000, 500, 0.02), (500_000, 2000, 0.01)],
)
def test_the_share_of_duplicates_is_near_the_truth(distinct, shard_size, tolerance):
    rng = random.Random(distinct)
    games = [rng.randrange(distinct) * 0x9E3779B97F4B % 2**48 for _ in range(40_000)]
    sample, in_shards = [], 0
    for first in range(0, len(games), shard_size):
        own = set(games[first : first + shard_size])
        sample, in_shards = duplicates.with_shard(sample, own), in_shards + len(own)
    found = duplicates.estimate(len(games), in_shards, sample) / len(games)
    assert found == pytest.approx(1 - len(set(games)) / len(games), abs=tolerance + 1e-12)
