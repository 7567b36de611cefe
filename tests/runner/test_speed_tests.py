"""Tests speed tests, from the request to the rounds of benches on a worker."""

import os
import signal
from dataclasses import replace
from datetime import timedelta

import pytest
from django.utils import timezone

from matches.models import Match, Run, SpeedTest
from matches.services.queue.claiming import Claimant
from matches.services.runs import speed_tests
from registry.models import Engine, Notification
from runner import tasks
from runner.messages import Bench, Death, Declined, SpeedRound
from runner.services import workers
from tests.repositories import RECIPE
from tests.runner.conftest import SOURCES
from tests.runner.in_process import through_the_database, work  # noqa: F401 (a fixture)
from tests.support import ROOT, assert_ledger_consistent, wait_until

# ruff: noqa: F811

BENCH = ROOT / "tests" / "engines" / "bench.sh"


@pytest.fixture
def journal(tmp_path, monkeypatch):
    """Return the path of the file to which each bench appends its speed and its arguments."""
    monkeypatch.setenv("BENCH_JOURNAL", str(tmp_path / "journal"))
    return tmp_path / "journal"


@pytest.fixture
def benches(arena):
    """Return the command runner, with three engines that only print a bench's figures.

    `fast` is 2% faster than `slow`. `other` is as fast as `slow`, but counts more nodes.
    """
    figures = {"slow": "1000000 2000000", "fast": "1020000 2000000", "other": "1000000 3000000"}
    for id, arguments in figures.items():
        arena("register", id, "--command", f"sh {BENCH} {arguments}")
    return arena


@pytest.mark.slow
def test_a_worker_finds_the_speedup_in_rounds_of_random_order(work, benches, journal, listener):
    benches("notify", "add", listener.url)
    run = benches.json("speed", "fast", "slow", "--detach", "--bench", "bench 9")
    assert (run["speedup"], run["ci95"], run["verdict"]) == (None, None, None)
    work()
    assert "fast is faster" in Notification.objects.get().body
    found = benches.json("watch", run["id"])
    assert found["speedup"] == pytest.approx(0.02, abs=2e-4)
    assert found["ci95"][0] < 0.02 < found["ci95"][1]
    assert (found["verdict"], found["rounds"], found["same_nodes"]) == ("faster", 20, True)
    lines = journal.read_text().splitlines()
    pairs = list(zip(lines[::2], lines[1::2], strict=True))
    assert len(pairs) == 21, "the first is a warm-up"
    assert set(pairs) == {
        ("1020000 bench 9", "1000000 bench 9"),
        ("1000000 bench 9", "1020000 bench 9"),
    }
    assert Run.objects.get().notes == []
    assert_ledger_consistent()


@through_the_database
@pytest.mark.slow
def test_different_node_counts_and_options_are_said(work, benches):
    benches("clone", "other", "hashed", "--option", "Hash=1")
    started = benches("speed", "hashed", "slow", "--detach")
    assert "A bench is given no options" in started.err
    work()
    output = benches("watch", Run.objects.get().pk).out
    assert "No difference is found" in output
    assert "3,000,000 and 2,000,000 nodes, so speed is not all that has changed" in output


@through_the_database
@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("sh -c 'echo 9000 nodes 1000 nps; exit 3'", "exited with code 3"),
        ("sh -c 'kill -SEGV $$'", "killed by signal 11"),
        ("echo Unknown command:", "printed no speed, such as `Nodes/second: 1234`. Its last line"),
        (f"sh {BENCH} 1000000 20000", "took 20 ms, which is too short"),
        ("sh -c 'echo 9000 nodes 1000 nps'", "the same speed in every round"),
        ("./absent", "the program ./absent was not found"),
    ],
)
def test_a_bench_that_tells_nothing_breaks_the_run(work, benches, command, message):
    benches("register", "bad", "--command", command)
    run = benches.json("speed", "slow", "bad", "--detach")
    work()
    refusal = benches.refused("watch", run["id"])
    assert message in refusal
    assert "bad" in refusal
    assert benches.json("stop", run["id"])["speedup"] is None


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("fast", "slow", "--error", 0), "percentage from 0.01"),
        (("fast", "slow", "--error", "nan"), "percentage from 0.01"),
        (("fast", "slow", "--max-rounds", 3), "from 20"),
        (("fast", "slow", "--bench", "'open"), "quot"),
        (("fast", "nobody"), "no engine nobody"),
        (("fast", "away"), "is in pool second"),
        (("learner", "fast"), "changes as it plays"),
    ],
)
def test_a_bad_request_is_refused(benches, flags, message):
    benches("pool", "create", "second")
    benches("register", "away", "--command", "./away", "--pool", "second")
    benches("register", "learner", "--command", "./learner", "--stateful")
    assert message in benches.refused("speed", *flags, "--detach")
    assert not Run.objects.exists()


@pytest.fixture(params=SOURCES)
def sources(request, benches, site_in_process):
    """Queue a speed test, and return the job sources of two workers."""
    benches("speed", "fast", "slow", "--detach", "--max-rounds", 21)
    found = [
        tasks.source_for(workers.WorkerConfig(name, 1, url=SOURCES[request.param]), lambda: True)
        for name in ("first", "second")
    ]
    for source in found:
        source.sign_on()
    return found


def speed_round(number, nps=1000, nodes=5000):
    """Return round `number`, with a base speed of about 1000 and a new speed of about `nps`."""
    return SpeedRound(number, Bench(nps + number, nodes, 5), Bench(1000 + number, 5000, 5))


def test_rounds_of_two_workers_are_never_mixed(sources):
    first, second = sources
    assert not first.poll().questions, "it needs no game"
    job = first.claim_speed_test()
    assert first.report_speed(job, speed_round(0))
    assert first.report_speed(job, speed_round(0)), "a repeat"
    assert SpeedTest.objects.get().rounds == [[1000, 1000]]
    assert not second.poll()
    assert second.claim_speed_test() is None
    assert not second.report_speed(job, speed_round(1))
    SpeedTest.objects.update(lease_until=timezone.now() - timedelta(seconds=5))
    assert second.report_speed(second.claim_speed_test(), speed_round(0, 2000))
    assert not first.report_speed(job, speed_round(1))
    test = SpeedTest.objects.get()
    assert (test.worker, test.rounds) == ("second", [[2000, 1000]])
    assert test.run.notes == ["It starts again, without its earlier rounds on first."]


def test_a_dead_process_or_a_worker_that_ends_frees_the_test(sources):
    first, second = sources
    first.claim_speed_test()
    first.heartbeat(Death(os.getpid(), "It died."))
    assert second.claim_speed_test()
    second.sign_off()
    assert first.poll().has_speed_test


@pytest.mark.parametrize("command", [("stop",), ("pause",), ("abort", "run")])
def test_the_worker_is_told_when_its_run_ends(sources, benches, command):
    job = sources[0].claim_speed_test()
    benches(*command, job.run)
    assert not sources[0].report_speed(job, None)


def test_a_noisy_test_gives_up_with_its_interval(sources, benches):
    job = sources[0].claim_speed_test()
    noisy = [speed_round(n, 900 + 200 * (n % 2), nodes=5000 + n) for n in range(21)]
    assert [sources[0].report_speed(job, one) for one in noisy] == [True] * 20 + [False]
    found = benches("watch", job.run, "--json", code=4).json
    assert (found["unreachable"], found["same_nodes"]) == (True, None)
    assert found["ci95"][0] < -0.05 < 0.05 < found["ci95"][1]
    assert "gave up" in benches("runs").out


def test_a_test_that_one_worker_declines_is_left_to_the_other(sources):
    first, second = sources
    first.release_speed_test(first.claim_speed_test(), Declined("it is not here", "black"))
    assert first.claim_speed_test() is None
    second.release_speed_test(second.claim_speed_test(), Declined("nor here", "black"))
    run = Run.objects.get()
    assert run.status == "failed"
    assert "first cannot play slow: it is not here" in run.message


def test_it_goes_before_games_of_its_priority_and_after_higher_ones(sources, benches):
    games = benches.json("compare", "fast", "slow", "--games", 2, "--detach")["id"]
    assert sources[0].poll().has_speed_test
    benches("prioritize", games, 1)
    assert sources[0].claim_speed_test() is None


def test_the_oldest_goes_first_and_a_worker_takes_one_at_a_time(sources, benches):
    later = benches.json("speed", "slow", "fast", "--detach")["id"]
    assert sources[0].claim_speed_test().run < later
    assert sources[0].claim_speed_test() is None
    assert sources[1].claim_speed_test().run == later


def test_a_worker_of_another_pool_leaves_it(sources, benches):
    benches("pool", "create", "second")
    config = replace(sources[0].config, name="third", pools=("second",))
    (third := tasks.source_for(config, lambda: True)).sign_on()
    assert third.claim_speed_test() is None


def test_removing_an_engine_takes_its_speed_tests(benches):
    benches("speed", "fast", "slow", "--detach")
    benches("remove", "slow")
    assert not Run.objects.exists()


@pytest.mark.slow
def test_no_game_is_played_beside_it(shell, benches, register, journal, tmp_path, release_file):
    register(a=["--wait-for", release_file], b=[])
    benches("pool", "update", "default", "--game", "chess")
    (hold := tmp_path / "hold").touch()
    worker = shell.start("qcluster", "--jobs", 2, BENCH_HOLD=hold)
    games = benches.json("compare", "a", "b", "--games", 2, "--detach")["id"]
    wait_until(lambda: Match.objects.filter(status="running").exists(), "a game")
    command = shell.start("speed", "fast", "slow", "--json", BENCH_HOLD=hold)
    command.wait_for_output("waits for other games to end")
    assert not journal.exists()
    release_file.touch()
    wait_until(journal.exists, "the first bench")
    later = benches.json("compare", "a", "b", "--games", 2, "--detach")["id"]
    worker.wait_for_output("takes turns")
    assert not Match.objects.filter(run=later).exclude(status="scheduled").exists()
    hold.unlink()
    assert command.finish().json["verdict"] == "faster"
    for run in (games, later):
        benches("watch", run)


@pytest.mark.slow
def test_commits_run_their_sources_bench_and_outlast_an_interruption(shell, arena, tiny, tmp_path):
    tiny.git("checkout", "--quiet", "main")
    tiny.commit("Add a bench", {"bench.sh": BENCH.read_text(), "nps": "1000000"})
    tiny.commit("Go faster", {"nps": "1100000"}, branch="quick")
    bench = "sh -c 'sh bench.sh $(cat nps) 5000000'"
    arena("source", "add", "mine", "--repo", tiny, *RECIPE[:2], "--bench", bench)
    output = shell("compare", "mine@quick", "mine@main", "--games", 2, "--depth", 1).err
    assert f"`speed {tiny.id('quick')} {tiny.id('main')}`" in output
    tiny.commit("Go slower", {"nps": "900000"}, branch="lame")
    done = shell("speed", "mine@lame", "mine@main", "--error", 0.01, code=1)
    assert "too short" in done.err
    assert Engine.objects.filter(pk=tiny.id("lame")).exists()
    (hold := tmp_path / "hold").touch()
    command = shell.start("speed", "mine@lame", "mine@main", BENCH_HOLD=hold)
    test = wait_until(SpeedTest.objects.exclude(lease="").first, "the lease")
    command.process.send_signal(signal.SIGINT)
    assert "interrupted after 0 rounds" in command.finish(130).err
    found = shell("resume", "--run", test.pk, "--json").json
    assert (found["verdict"], round(found["speedup"], 3)) == ("slower", -0.1)


@pytest.fixture
def add_networks(arena, tiny, tmp_path):
    """Return a function that adds a source with a network, and a clone `other` with a faster one.

    Each network is a shell script that prints a bench's figures.
    """

    def add(*flags):
        for folder, nps in (("old", 1000000), ("new", 1100000)):
            (tmp_path / folder).mkdir()
            (tmp_path / folder / "net").write_text(f"sh {BENCH} {nps} 2000000\n")
        arena(
            "source",
            "add",
            "mine",
            "--repo",
            tiny,
            "--command",
            "true",
            *flags,
            "--artifact",
            "old/net",
        )
        arena("clone", "mine@main", "other", "--artifact", "new/net")

    return add


def test_a_network_that_no_bench_loads_is_not_called_as_fast_as_another(add_networks, arena):
    add_networks("--option", "EvalFile={artifact:net}", "--bench", f"sh {BENCH} 1 2")
    assert "the same bench" in arena.refused("speed", "other", "mine@main", "--detach")


@through_the_database
@pytest.mark.slow
def test_a_bench_is_given_the_files_that_it_names(add_networks, arena, work):
    add_networks("--bench", "sh {artifact:net}")
    run = arena.json("speed", "other", "mine@main", "--detach")["id"]
    work()
    assert arena.json("watch", run)["speedup"] == pytest.approx(0.1, abs=1e-3)
    assert "speed test" in arena.refused("remove", "other")


def test_games_that_the_worker_has_declined_do_not_hold_it_back(benches):
    benches("pool", "update", "default", "--game", "chess")
    benches("compare", "other", "slow", "--games", 2, "--priority", 1, "--detach")
    benches("speed", "fast", "slow", "--detach")
    assert not speed_tests.next_for(Claimant("able"))
    assert speed_tests.next_for(Claimant("lacking", avoid=("other",)))
