"""Tests of the API through the real `serve` command, on loopback."""

import json
import os
import random
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest

from matches.models import Batch, Match
from tests.browser import address_of
from tests.support import ROOT, assert_ledger_consistent, mock, program, wait_until

EXAMPLES = ROOT / "docs" / "examples"


@pytest.fixture
def site(shell):
    """Yield the URL of a real site that has no workers."""
    serve = shell.start("serve", "--port", 0, "--jobs", 0)
    yield address_of(serve)
    serve.stop().expect(0)


def token(arena, role):
    return arena("token", role, "--role", role).out.strip()


@pytest.mark.slow
def test_sixteen_unreliable_controllers_count_each_of_1000_matches_once(site, pool):
    pool.schedule(1000)
    headers = {"Authorization": f"Token {token(pool, 'controller')}"}

    def post(route, **body):
        try:
            with urlopen(
                Request(f"{site}/api/v1/matches/{route}/", json.dumps(body).encode(), headers)
            ) as reply:
                return json.loads(reply.read() or "null")
        except HTTPError as error:
            assert error.code == 409, error.read()  # noqa: PT017
            return None

    accepted, abandoned, deadline = {}, set(), time.monotonic() + 170

    def control(number):
        rng = random.Random(number)
        while len(accepted) < 1000 and time.monotonic() < deadline:
            dying = number < 4 and rng.random() < 0.2
            match = post("claim", worker=f"c{number}", lease_seconds=1 if dying else 300)
            if not match:
                time.sleep(0.2)
            elif dying and match["id"] not in abandoned:
                abandoned.add(match["id"])
            else:
                report = {"lease": match["lease"], "result": rng.choice(["white", "black", "draw"])}
                if post(f"{match['id']}/report", **report):
                    assert accepted.setdefault(match["id"], report) is report
                    assert rng.random() < 0.9 or post(f"{match['id']}/report", **report)

    with ThreadPoolExecutor(16) as threads:
        list(threads.map(control, range(16)))
    assert len(abandoned) > 10
    assert dict(Match.objects.values_list("pk", "result")) == {
        id: r["result"] for id, r in accepted.items()
    }
    assert sum(row["games"] for row in pool.json("leaderboard")) == 2000
    assert_ledger_consistent()


@pytest.mark.slow
def test_the_documented_controller_waits_for_the_server_and_keeps_its_leases(shell, pool, site):
    port = site.rpartition(":")[2]
    shell.jobs[0].stop()
    pool.schedule(2)
    env = os.environ | {"ARENA_TOKEN": token(pool, "controller"), "LEASE_SECONDS": "3"}
    argv = [
        sys.executable,
        EXAMPLES / "controller.py",
        site,
        "sh",
        "-c",
        'sleep 1.5; echo "$0 $1" draw',
    ]
    with subprocess.Popen(argv, env=env, stderr=subprocess.PIPE, text=True) as controller:
        assert "trying again" in controller.stderr.readline()
        again = shell.start("serve", "--port", port, "--jobs", 0)
        controller.communicate(timeout=120)
    assert controller.returncode == 0
    assert Counter(Match.objects.values_list("result", "failures")) == {("draw", 0): 2}
    assert Batch.objects.get().status == "finalized"
    again.stop()


@pytest.mark.slow
def test_a_training_loop_gates_a_checkpoint_over_http_on_a_worker_with_no_shared_disk(
    shell, arena, site, tmp_path
):
    program("curl")
    program("jq")
    (tmp_path / "net.bin").write_text("--score,cp -2000")
    (tmp_path / "next.bin").write_text("--think,0")
    command = f"sh -c 'IFS=,; exec {mock('--random', '{seed}')} $(cat $0)' {{artifact:net.bin}}"
    arena("register", "v1", "--command", command, "--artifact", "net.bin", "--store")
    arena("pool", "update", "default", "--champion", "v1", "--depth", 1, "--resign-score", 1000)
    far = {"ARENA_HOME": tmp_path / "far", "ARENA_URL": site, "ARENA_TOKEN": token(arena, "viewer")}
    worker = shell.start("qcluster", "--jobs", 2, **far)
    env = os.environ | {"ARENA_URL": site, "ARENA_TOKEN": token(arena, "maintainer")}
    script = [EXAMPLES / "gate_checkpoint.sh", "v1", "v2", "next.bin", "4"]
    assert (
        subprocess.run(script, env=env, capture_output=True, text=True, timeout=120).stdout
        == "v2: promoted\n"
    )
    wait_until(lambda: Match.objects.valid().count() == 4 + 2, "the fresh games")

    for copy in (tmp_path / "far" / "cache").glob("*/net.bin"):
        copy.chmod(0o644)
        copy.write_text("--fault,exit-at-start")
    arena("run", "--games", 1, "--detach")
    wait_until(lambda: Match.objects.valid().count() == 7, "a game with mended copies")
    assert not Match.objects.filter(status="void")
    worker.stop()


@pytest.mark.slow
def test_schemathesis_finds_no_server_error_and_no_reply_outside_the_schema(site, pool):
    pool.win(pool.schedule(2)[0], "draw")
    pool("gate", "a", "--against", "b", "--games", 2, "--manual", "-m", "1. e4")
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,"
    checks += "response_schema_conformance"
    argv = [sys.executable, "-m", "schemathesis.cli", "run", f"{site}/api/v1/schema/"]
    argv += ["--header", f"Authorization: Token {token(pool, 'maintainer')}", "--checks", checks]
    argv += ["--seed", "1", "--max-examples", os.environ.get("ARENA_TEST_EXAMPLES", "8")]
    argv += ["--phases", "fuzzing", "--generation-database", "none"]
    argv += ["--suppress-health-check", "all"]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
    assert_ledger_consistent()
