"""Running the product as its users do."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from urllib.parse import quote

import pytest
from django.db import connection
from django.utils import timezone

from arena import cli
from matches.models import Match
from matches.services.ledger import verification
from matches.services.runs import expiry, progress
from registry.services.audit import Actor

ROOT = Path(__file__).parent.parent
MOCK = ROOT / "tests" / "engines" / "mock.py"
AGENTS = ROOT / "tests" / "engines" / "agents.py"
FIVE_D_BUILD = "ARENA_TEST_5D_BUILD"
TESTER = Actor("tester", "command")


def mock(*flags):
    """The command of the mock engine."""
    return shlex.join([sys.executable, str(MOCK), *map(str, flags)])


def slow(*values):
    """Return a case for `parametrize` that only `make test-all` runs."""
    return pytest.param(*values, marks=pytest.mark.slow)


def program(name):
    """The path of a program that the test needs; skips the test without it."""
    places = [
        os.environ["PATH"],
        "/usr/games",
        *map(str, Path("/usr/lib/postgresql").glob("*/bin")),
    ]
    return shutil.which(name, path=os.pathsep.join(places)) or pytest.skip(
        f"{name} is not installed"
    )


def wait_until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return found


def marked_processes(mark):
    """The command line of each live process that carries the mark, by ID."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if mark.encode() in (folder / "environ").read_bytes():
                found[int(folder.name)] = (folder / "cmdline").read_text().replace("\0", " ")
    return found


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def assert_sound():
    assert verification.verify() == []


def lapse(matches=None):
    """Let leases run out now, instead of in half a minute."""
    leased = (Match.objects if matches is None else matches).leased()
    leased.update(lease_until=timezone.now() - timedelta(seconds=5))


def sweep():
    """What a cluster's housekeeping does for the ledger."""
    expiry.expire()
    progress.advance_all()


def database_url():
    found = connection.settings_dict
    if connection.vendor == "sqlite":
        return found["NAME"]
    account = f"{found['USER']}:{quote(found['PASSWORD'], safe='')}"
    return f"postgres://{account}@{found['HOST']}:{found['PORT']}/{found['NAME']}"


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def expect(self, code):
        assert self.code == code, self.out[-2000:] + self.err
        assert "Traceback" not in self.err, self.err
        return self


class Arena:
    def __init__(self, capsys):
        self.capsys = capsys

    def __call__(self, *arguments, code=0):
        self.capsys.readouterr()
        return Done(cli.run(list(map(str, arguments))), *self.capsys.readouterr()).expect(code)

    def json(self, *arguments):
        return self(*arguments, "--json").json

    def refused(self, *arguments):
        """The one line of a refusal."""
        done = self(*arguments, code=1)
        [line] = [line for line in done.err.splitlines() if line.startswith("error: ")]
        return line

    def schedule(self, *arguments):
        return self("schedule", *arguments, "--format", "json").json

    def ratings(self):
        return {engine["id"]: engine["rating"] for engine in self.json("list")}

    def win(self, match, winner, *flags):
        """Report a scheduled match for the named engine, or as `draw` or `void`."""
        sides = {match["white_id"]: "white", match["black_id"]: "black"}
        return self(
            "report", match.get("match_id") or match["id"], sides.get(winner, winner), *flags
        )


class Job:
    """A command in its own process group, with its output in files."""

    def __init__(self, argv, env, stem):
        self.paths = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self.paths[0].open("w") as out, self.paths[1].open("w") as err:
            self.process = subprocess.Popen(
                argv, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=err, process_group=0
            )
        self.pid = self.process.pid

    def output(self):
        return "".join(path.read_text() for path in self.paths)

    def says(self, text):
        wait_until(lambda: text in self.output() or self.process.poll() is not None, repr(text))
        assert text in self.output(), self.output()

    def finish(self, code=0, seconds=180):
        done = Done(self.process.wait(seconds), *(path.read_text() for path in self.paths))
        return done if code is None else done.expect(code)

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        return self.finish(None)


class Shell:
    def __init__(self, folder, mark):
        self.folder, self.mark, self.jobs = folder, mark, []

    def start(self, *arguments, **env):
        argv = [sys.executable, str(ROOT / "manage.py"), *map(str, arguments)]
        env = os.environ | {"DATABASE_URL": database_url()} | {k: str(v) for k, v in env.items()}
        self.jobs.append(Job(argv, env, self.folder / f"job-{len(self.jobs)}"))
        return self.jobs[-1]

    def __call__(self, *arguments, code=0, **env):
        return self.start(*arguments, **env).finish(code)

    def engines(self):
        return [pid for pid, line in marked_processes(self.mark).items() if MOCK.name in line]

    def end_all(self):
        for job in self.jobs:
            if job.process.poll() is None:
                os.killpg(job.pid, signal.SIGKILL)
                job.process.wait()
