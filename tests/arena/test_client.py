"""Tests of the Python client against real sites."""

import os
import signal
import subprocess
import sys
import typing
import zipfile
from dataclasses import asdict
from datetime import date
from functools import partial

import httpx
import numpy as np
import pytest

from arena import client
from arena.client import Arena, connection
from registry.conditions import Conditions
from tests.matches.pgn_games import match, write
from tests.support import AGENTS, ROOT, marked_processes, wait_until

INSTANT = f"{AGENTS}:Instant"


@pytest.fixture(scope="module")
def site(tmp_path_factory, new_database):
    """Yield the client of a local site with two worker processes, shared by this module."""
    home = new_database(tmp_path_factory.mktemp("home") / "arena.sqlite3").parent
    with Arena.local(jobs=2, home=home) as arena:
        yield arena


@pytest.fixture
def four(site, request):
    """Return a new Connect Four pool on the shared site.

    Its extra method `add(id, **details)` registers an agent, by default a random player. `add` puts
    the test's name before `id`, because engine IDs must be unique on the whole site.
    """
    name = "".join(filter(str.isalnum, request.node.name))[-60:]
    pool = site.pool(name, game="openspiel:connect_four")
    pool.add = lambda id, **details: pool.register(f"{name}/{id}", **{"agent": INSTANT} | details)
    return pool


@pytest.fixture
def response_faults(site, monkeypatch):
    """Return a list of faults, each of which replaces the response to one of the next requests.

    A fault is an exception to raise or an HTTP status. The site still carries out the request.
    """
    monkeypatch.setattr(connection, "FIRST_PAUSE", 0.001)
    faults, send = [], site._connection._http.send

    def unreliable(request, **details):
        response = send(request, **details)
        if not faults:
            return response
        if isinstance(fault := faults.pop(0), Exception):
            raise fault
        return httpx.Response(fault, html="<h1>Bad Gateway</h1>")

    monkeypatch.setattr(site._connection._http, "send", unreliable)
    return faults


@pytest.mark.slow
def test_the_training_loop_in_the_docs_learns_although_it_is_killed(home, mark):
    script = ROOT / "docs/examples/train_four.py"
    assert len(script.read_text().splitlines()) < 80
    env = os.environ | {"DATABASE_URL": "", "PYTHONPATH": str(ROOT)}
    with subprocess.Popen([sys.executable, script], env=env, stdout=subprocess.PIPE) as first:
        assert next(line for line in first.stdout if line.startswith(b"step-1 is"))
        first.kill()
    out = subprocess.run([sys.executable, script], env=env, capture_output=True, text=True)
    assert out.returncode == 0, out.stderr
    assert out.stdout.startswith("step-1 is promoted\nstep-2 is")
    rows = [line.split() for line in out.stdout.splitlines() if "±" in line]
    ratings = {row[0]: int(row[1]) for row in rows}
    assert len(ratings) == 5
    assert all(int(row[2][1:]) <= 30 for row in rows)
    assert ratings["step-4"] - ratings["step-0"] > 200
    assert ratings["step-4"] > ratings["step-1"] > ratings["step-0"]


def test_the_client_imports_no_django_and_knows_every_condition():
    check = "import sys, arena.client; sys.exit('django' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], cwd=ROOT, check=True)
    assert typing.get_type_hints(client.Conditions).keys() == asdict(Conditions()).keys()


@pytest.mark.slow
def test_the_first_engine_is_crowned_and_a_later_one_must_beat_it(four):
    first, second = four.add("z"), four.add("a")
    gate = four.gate(second, games=20, threshold=0.99)
    assert gate.wait().data["champion"] == first.id
    assert len(list(gate.games())) == 20
    assert (gate.promoted, four.champion) == (False, None)
    for _ in range(2):
        assert (four.gate(first).wait().promoted, four.champion) == (True, first.id)


@pytest.mark.slow
def test_an_anchor_is_not_the_opponent_of_the_first_gate(four):
    anchor, first = four.add("random"), four.add("net")
    four.update(anchors={anchor.id: 0})
    gate = four.gate(first, games=2).wait()
    assert (gate.data["games"], gate.promoted, four.champion) == (0, True, first.id)


def test_a_pool_is_opened_and_closed_to_visitors(site):
    def status():
        return httpx.get(f"{site.url}/public/shown/").status_code

    pool = site.pool("shown", game="chess", public=True)
    assert status() == 200
    site.pool("shown", overlap=False)
    assert status() == 200
    pool.update(public=False)
    assert status() == 404
    pool.update(public=True)
    assert status() == 200


def test_a_list_is_kept_from_python(site, tmp_path):
    pool = site.pool("kept", game="chess")
    write(tmp_path / "in/a.pgn", match("Ash 1", "Ash 2", 1, 0, 3), match("ash two", "Oak", 2, 0, 1))
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr("b.pgn", match("The Oak", "Ash 1", 1, 1, 0, "2025.08.01"))
    pool.update_aliases({"The Oak": "Oak"})
    assert pool.import_games(tmp_path / "in", tmp_path / "b.zip").games == 18
    assert (pool.import_games(tmp_path / "b.zip").run_id, pool.aliases()) == (
        None,
        {"The Oak": "Oak"},
    )
    pool.merge("ash two", "Ash 2")
    pool.set_family("Oak", "Quercus")
    rows = pool.leaderboard(best_version=True, since=date(2025, 8, 1))
    assert [(row.id, row.family, row.fitted_games) for row in rows] == [
        ("Ash-2", "Ash", 14),
        ("Oak", "Quercus", 10),
    ]
    assert rows[1].change > 0
    pool.unmerge("ash two")
    assert len(pool.leaderboard(min_games=1)) == 4


@pytest.mark.slow
def test_a_restarted_script_gets_its_first_answers_and_plays_nothing(site, four):
    def script():
        gates = [four.gate(four.add(step), games=20, threshold=0.01).wait() for step in range(3)]
        for gate in gates[1:]:
            gate.rating_run.wait()
        assert gates[0].data.keys() == gates[1].data.keys()
        answers = [(gate.data["id"], gate.promoted, gate.data["crowned"]) for gate in gates]
        return answers, len(list(four.games())), [row.data for row in four.leaderboard()]

    first = script()
    assert ([promoted for _, promoted, _ in first[0]], first[1]) == ([True] * 3, 60)
    with pytest.warns(UserWarning, match="has lost the title since"):
        assert script() == first


@pytest.mark.slow
def test_a_first_champion_that_was_rejected_later_is_not_promoted(four):
    first, second = four.add("a"), four.add("b")
    four.gate(first)
    assert four.gate(second, games=20, threshold=0.01, no_rating_games=True).wait().promoted
    rejected = four.gate(first, games=20, threshold=0.99, again=True).wait()
    again = four.gate(first, games=20, threshold=0.99)
    assert (again.data["id"], again.promoted) == (rejected.data["id"], False)


def test_a_pass_without_the_title_is_no_promotion(four):
    first, second, third = map(four.add, "abc")
    four.update(champion=first)
    gate = four.gate(third, against=second, games=20, threshold=0.01, no_rating_games=True).wait()
    assert (gate.passed, gate.promoted, gate.rating_run) == (True, False, None)


def test_a_champion_that_crashes_is_heard_of(four):
    four.update(champion=four.add("a", agent=f"{AGENTS}:Scripted", options={"fault": "raise"}))
    with pytest.warns(UserWarning, match="forfeited 4 of 4 games"):
        gate = four.gate(four.add("b"), games=4).wait()
    assert (gate.promoted, gate.forfeits) == (False, (0, 4))


def test_files_and_directories_are_uploaded_as_they_are_at_that_moment(four, tmp_path):
    (tmp_path / "net").mkdir()
    journal = tmp_path / "journal"
    for step in (1, 2):
        for name in ("w.txt", "net/part"):
            (tmp_path / name).write_text(str(step))
        details = {"files": [tmp_path / "w.txt", tmp_path / "net"], "options": {"journal": journal}}
        four.add(step, agent=f"{AGENTS}:Scripted", step=step, **details)
    four.tournament(rounds=1, nodes=7).wait()
    loads = {line for line in journal.read_text().splitlines() if line != "exit"}
    assert loads == {f"load 7 {{'w.txt': '{step}', 'net': True}} None" for step in (1, 2)}
    assert {(row.step, row.fitted_games) for row in four.leaderboard()} == {(1, 2), (2, 2)}
    four.export(tmp_path / "games.pgn")
    assert (tmp_path / "games.pgn").read_text().count("[Result") == 2


@pytest.mark.slow
def test_what_an_agent_imports_from_beside_it_is_uploaded_too(four, tmp_path):
    code = "import net\ndef load(setup):\n  assert not setup.files\n  return net.First(setup)\n"
    (tmp_path / "play.py").write_text(code)
    (tmp_path / "net.py").write_text(AGENTS.read_text())
    one = four.add("a", agent=f"{tmp_path}/play.py:load")
    (tmp_path / "net.py").write_text("First = None")
    other = four.register(f"{one}-clone", parent=one)
    assert four.compare(one, other, games=2).wait().data["games"] == 2


def test_a_comparison_is_stopped_and_extended(four):
    test = four.compare(four.add("a"), four.add("b"), games=20_000)
    with pytest.raises(client.ConflictError, match="wait"):
        _ = test.passed
    with pytest.raises(TimeoutError):
        test.wait(timeout=0)
    before = test.stop().data["games"]
    assert test.extend(4).wait().data["games"] == before + 4


@pytest.mark.slow
def test_a_screen_warns_of_a_patch_that_it_could_not_test(four):
    base = four.add("a", agent=f"{AGENTS}:Scripted")
    screen = four.screen(base=base, tries=[("fault", "none"), ("fualt", 1)], sprt=(0, 100))
    with pytest.warns(UserWarning, match="fualt=1 is skipped"):
        screen.wait()
    assert [patch.verdict for patch in screen.patches] == ["failed", "skipped"]
    assert (screen.passed, screen.engine) == (False, None)


@pytest.mark.slow
def test_a_run_that_fails_raises_with_the_agents_own_error(four):
    broken = four.add("b", agent=f"{AGENTS}:Scripted", options={"fault": "load"})
    with pytest.raises(client.RunFailedError, match="no weights"):
        four.gate(broken, against=four.add("a")).wait()


def test_the_reason_for_disabling_or_enabling_is_logged(site, four):
    engine = four.add("a")
    four.enable(engine, False, reason="slow")
    four.enable(engine, reason="mended")
    events = site._connection.each("events/", subject=f"engine {engine}")
    assert [event["reason"] for event in events] == ["mended", "slow", ""]


def test_errors_are_raised_by_their_code(site, four):
    four.add("a")
    assert four.add("a").id.endswith("/a")
    for error, call in (
        (client.ConflictError, lambda: four.add("a", step=1)),
        (client.NotFoundError, lambda: site.pool("nowhere")),
        (client.InvalidError, lambda: four.run(2, nodez=5)),
        (client.InvalidError, lambda: site.pool("poker", game="openspiel:kuhn_poker")),
        (client.InvalidError, lambda: four.rate(error=np.float32("nan"))),
        (client.NotAuthenticatedError, lambda: Arena(site.url, "")),
        (client.NotAuthenticatedError, lambda: Arena(site.url, "wrong").pools()),
        (client.UnavailableError, lambda: Arena(f"{site.url}/else", "x", patience=0).pools()),
    ):
        with pytest.raises(error):
            call()


def test_lost_answers_make_nothing_twice(site, four, response_faults):
    response_faults += [httpx.ReadTimeout("lost"), 502]
    one, other = four.add("a"), four.add("b")
    response_faults += [httpx.RemoteProtocolError("lost"), 504]
    run = four.run(np.int64(2), engine=one).wait()
    assert [row["id"] for row in site._connection.each("runs/", pool=four.name)] == [run.run_id]
    test = four.compare(one, other, games=20_000).stop()
    response_faults.append(httpx.ReadTimeout(""))
    with pytest.raises(client.UnavailableError, match="cannot be reached: ReadTimeout"):
        test.extend(2)


@pytest.mark.slow
def test_a_local_site_ends_with_its_owner_and_takes_its_token_along(home, mark, new_database):
    new_database(home / "arena.sqlite3")
    code = (
        "from arena.client import Arena; a = Arena.local(1); a.pools(); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": ROOT}
    env = os.environ | {"DATABASE_URL": ""}
    with subprocess.Popen([sys.executable, "-c", code], env=env, **pipes) as owner:
        assert owner.stdout.readline()
        owner.send_signal(signal.SIGKILL)
    wait_until(lambda: not marked_processes(mark), "the site to end")
    revoke = [sys.executable, ROOT / "manage.py", "token", "local-client", "--revoke"]
    assert "no token" in subprocess.run(revoke, env=env, capture_output=True, text=True).stderr


@pytest.mark.slow
def test_a_site_that_cannot_start_says_why(tmp_path, new_database):
    new_database(tmp_path / "arena.sqlite3")
    with pytest.raises(client.UnavailableError, match="--jobs must be"):
        Arena.local(jobs=-1, home=tmp_path)


@pytest.mark.slow
def test_a_tuning_and_a_preset_from_python(site, four):
    site.add_preset("few", "--nodes 3 --games 2")
    assert site.presets()["few"] == "--nodes 3 --games 2"
    engine = four.add("a", agent=f"{ROOT}/tests/engines/leaning.py:Leaning")
    line = "lean, float, 0.5, 0, 1"
    tuning = four.tune(engine, line, games=400, register=f"{engine}-tuned", nodes=1, then=["few"])
    assert tuning.wait(100).values["lean"] > 0.6
    assert four.engine(tuning.engine).data["options"] == [["lean", str(tuning.values["lean"])]]
    assert site.tuning(tuning.run_id).data["test"]["games"] == 2


@pytest.mark.slow
def test_a_network_is_uploaded_compared_and_downloaded(site, tiny, tmp_path):
    for name, depth in (("depth.h", 1), ("deeper.h", 2)):
        (tmp_path / name).write_text(f"#define DEPTH {depth}\n")
    stored = site._connection.upload("artifacts/", tmp_path / "depth.h") | {"name": "depth.h"}
    build = "sh -c 'cp {artifact:depth.h} . && make EXE={out}'"
    pool = site.pool("networks", game="chess", depth=2)
    added = {"name": "nets", "repo": str(tiny), "build": build, "pool": pool.name}
    site._connection.create("sources/", **added, stored=[stored])
    test = pool.compare("nets@main", new_artifacts=tmp_path / "deeper.h", games=2).wait(100)
    assert [machine["games"] for machine in test.data["machines"]] == [2]
    source = site.source("nets")
    newest = source.networks()[0]
    assert (newest["name"], newest["tests"]) == ("deeper.h", [test.run_id])
    source.download(newest, tmp_path / "copy")
    assert (tmp_path / "copy").read_text() == "#define DEPTH 2\n"


@pytest.mark.slow
def test_a_speed_test_gives_the_speedup(site):
    pool, bench = site.pool("speeds", game="chess"), ROOT / "tests/engines/bench.sh"
    new = pool.register("quick", command=f"sh {bench} 1020000 2000000")
    base = pool.register("steady", command=f"sh {bench} 1000000 2000000")
    test = pool.speed(new, base, error=1).wait(120)
    assert (test.verdict, test.speedup) == ("faster", pytest.approx(0.02, abs=2e-4))
    assert site.speed_test(test.run_id).ci95 == test.ci95


@pytest.mark.slow
def test_a_worker_makes_a_book_for_the_client(site):
    pool, script = site.pool("books", game="chess"), ROOT / "tests/engines/genfens.py"
    sound = pool.register("books/sound", command=f"{sys.executable} {script} sound")
    mute = pool.register("books/mute", command=f"{sys.executable} {script} no-score")
    built_in = {pool.built_in_book("balanced"), pool.built_in_book("unbalanced")}
    assert len(built_in | {pool.make_book(sound, 10, genfens=True)}) == 3
    with pytest.raises(client.ConflictError, match="gave no score"):
        pool.make_book(mute, 10)


@pytest.mark.slow
def test_a_restarted_script_finds_its_runs_its_tests_and_its_latest_step(four):
    assert (four.latest_step(), four.runs(), four.tests()) == (None, [], [])
    meta = {"loss": np.float64(0.25), "size": (3, 3), "done": False, "nan": float("nan")}
    # Two `First` agents get equal points from each pair of games, so the gate fails.
    add = partial(four.add, agent=f"{AGENTS}:First")
    first = add("a0", step=0, series="a", meta=meta)
    assert first.meta == {"loss": 0.25, "size": [3, 3], "done": False, "nan": "nan"}
    assert four.latest_step(series="a") == 0
    tenth, other = add("a10", step=10, series="a"), four.add("b9", step=9, series="typo")
    four.add("baseline")
    four.set_series(other, "b")
    assert (four.latest(), four.latest_step(series="b")) == (tenth, 9)
    assert four.engines(series="a") == [first, tenth]
    four.gate(tenth, against=first, games=2, threshold=0.99).wait()
    four.compare(other, first, games=2).wait()
    four.run(2, unrated=True).wait()
    assert [run.kind for run in four.runs()] == ["waves", "compare", "gate"]
    assert [run.kind for run in four.runs(series="a", status="finished")] == ["gate"]
    found = [(test.kind, test.candidate) for test in four.tests()]
    assert found == [("compare", other.id), ("gate", tenth.id)]
    assert [test.wait().passed for test in four.tests(series="a")] == [False]


@pytest.mark.slow
def test_keywords_do_what_their_flags_do(four, tmp_path):
    a, b = four.add("a", nodes=7), four.add("b")
    assert a.data["limit"] == {"nodes": 7}
    clone = four.add("c", parent=a, no_limit=True, disabled=True).data
    assert (clone["limit"], clone["enabled"]) == ({}, False)
    (book := tmp_path / "book.txt").write_text("3 3 4\n")
    run = four.run(2, unrated=True, note="mine", priority=3, openings=book, plies=2).wait()
    assert (run.data["rated"], run.data["note"], run.data["priority"]) == (False, "mine", 3)
    assert {game.record.count("book}") for game in run.games()} == {2}
    assert len(list(four.games(a, against=b, limit=1))) == 1
    assert four.run(2, rated=False).wait().data["rated"] is False
    test = four.compare(b, a, sprt=(0, 5), alpha=0.1, then=[{"games": 2, "depth": 2}]).stop()
    assert test.data["stages"][0]["sprt"]["alpha"] == 0.1
    four.update(openings=book, depth=3)
    four.update(reset_conditions=True, nodes=5)
    assert four._connection.get(four._route)["conditions"] == {"nodes": 5}


@pytest.mark.slow
def test_a_restarted_script_with_the_same_game_code_changes_nothing(site):
    def start():
        return site.pool("nim", "openspiel:my_nim", game_code=ROOT / "docs/examples/nim.py")

    a, b = (start().register(f"nim-{id}", agent=INSTANT) for id in "ab")
    assert start().compare(a, b, games=4).wait().data["games"] == 4
    events = site._connection.get("events/")["count"]
    start()
    assert site._connection.get("events/")["count"] == events
