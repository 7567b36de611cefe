"""Helpers that run the product's commands as a user does, in this process or as real processes."""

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
# The environment variable that names a build folder of the real 5D chess engine.
FIVE_D_BUILD = "ARENA_TEST_5D_BUILD"
# The actor that the audit log names when a test calls a service directly.
TESTER = Actor("tester", "command")


def mock(*flags):
    """Return the command that starts the mock engine, `engines/mock.py`, with `flags`."""
    return shlex.join([sys.executable, str(MOCK), *map(str, flags)])


def slow(*values):
    """Return a case for `parametrize` that only `make test-all` runs."""
    return pytest.param(*values, marks=pytest.mark.slow)


def program(name):
    """Return the path of the program `name`, or skip the test if the program is not installed."""
    places = [
        os.environ["PATH"],
        "/usr/games",
        *map(str, Path("/usr/lib/postgresql").glob("*/bin")),
    ]
    path = shutil.which(name, path=os.pathsep.join(places))
    if not path:
        pytest.skip(f"{name} is not installed")
    return path


def wait_until(condition, what, seconds=60):
    """Call `condition` until it returns a true value, and return that value.

    Fail after `seconds`, with a message that names `what` the test was waiting for.
    """
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return found


def marked_processes(mark):
    """Return the command line of each live process with `mark` in its environment, by PID."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if mark.encode() in (folder / "environ").read_bytes():
                found[int(folder.name)] = (folder / "cmdline").read_text().replace("\0", " ")
    return found


def parent_of(pid):
    """Return the process ID of the parent of the process `pid`."""
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def assert_ledger_consistent():
    """Assert that the ledger is consistent, by the checks of the `verify` command."""
    assert verification.verify() == []


def expire_leases(matches=None):
    """Make the leases on `matches` expire now, instead of in half a minute.

    `matches` is a queryset, and defaults to all matches.
    """
    leased = (Match.objects if matches is None else matches).leased()
    leased.update(lease_until=timezone.now() - timedelta(seconds=5))


def run_housekeeping():
    """Requeue the games of expired leases and advance all runs, as a worker's housekeeping does."""
    expiry.expire()
    progress.advance_all()


def database_url():
    """Return the DATABASE_URL with which another process reaches the test's database."""
    found = connection.settings_dict
    if connection.vendor == "sqlite":
        return found["NAME"]
    account = f"{found['USER']}:{quote(found['PASSWORD'], safe='')}"
    return f"postgres://{account}@{found['HOST']}:{found['PORT']}/{found['NAME']}"


@dataclass
class CommandResult:
    """The exit code, stdout and stderr of a finished command."""

    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def expect(self, code):
        """Assert that the command exited with `code` and printed no traceback, and return self."""
        assert self.code == code, self.out[-2000:] + self.err
        assert "Traceback" not in self.err, self.err
        return self


class Arena:
    """A runner of commands in the test's own process. The `arena` fixture returns an instance.

    This class is unrelated to the Python client, `arena.client.Arena`.
    """

    def __init__(self, capsys):
        self.capsys = capsys

    def __call__(self, *arguments, code=0):
        """Run a command, assert that it exits with `code`, and return its `CommandResult`."""
        self.capsys.readouterr()
        return CommandResult(cli.run(list(map(str, arguments))), *self.capsys.readouterr()).expect(
            code
        )

    def json(self, *arguments):
        """Run a command with `--json`, and return its parsed output."""
        return self(*arguments, "--json").json

    def refused(self, *arguments):
        """Run a command that must exit with code 1, and return its one "error: " line."""
        done = self(*arguments, code=1)
        [line] = [line for line in done.err.splitlines() if line.startswith("error: ")]
        return line

    def schedule(self, *arguments):
        """Run `schedule` with `arguments`, and return the new matches as dicts."""
        return self("schedule", *arguments, "--format", "json").json

    def ratings(self):
        """Return the running Elo of each engine that `list` shows, by engine ID."""
        return {engine["id"]: engine["rating"] for engine in self.json("list")}

    def win(self, match, winner, *flags):
        """Report the result of `match`, which is a dict from `schedule` or `pending`.

        `winner` is the ID of the winning engine, or a result: "white", "black", "draw" or "void".
        """
        sides = {match["white_id"]: "white", match["black_id"]: "black"}
        return self(
            "report", match.get("match_id") or match["id"], sides.get(winner, winner), *flags
        )


class Job:
    """A command that runs in the background in its own process group, with its output in files."""

    def __init__(self, argv, env, stem):
        self.paths = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self.paths[0].open("w") as out, self.paths[1].open("w") as err:
            self.process = subprocess.Popen(
                argv, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=err, process_group=0
            )
        self.pid = self.process.pid

    def output(self):
        """Return the command's stdout so far, followed by its stderr so far."""
        return "".join(path.read_text() for path in self.paths)

    def wait_for_output(self, text):
        """Wait until the command has printed `text`, and fail if the command ends first."""
        wait_until(lambda: text in self.output() or self.process.poll() is not None, repr(text))
        assert text in self.output(), self.output()

    def finish(self, code=0, seconds=180):
        """Wait up to `seconds` for the command to end, and return its `CommandResult`.

        Assert that the exit code is `code`, unless `code` is None.
        """
        done = CommandResult(self.process.wait(seconds), *(path.read_text() for path in self.paths))
        return done if code is None else done.expect(code)

    def stop(self):
        """Send the command SIGINT, and return its `CommandResult` whatever the exit code is."""
        self.process.send_signal(signal.SIGINT)
        return self.finish(None)


class Shell:
    """A runner of commands as real processes. The `shell` fixture returns an instance."""

    def __init__(self, folder, mark):
        self.folder, self.mark, self.jobs = folder, mark, []

    def start(self, *arguments, **env):
        """Start a command in the background, and return its `Job`.

        The `env` keywords set environment variables. The command uses the test's database unless
        they include DATABASE_URL. An empty DATABASE_URL means the SQLite file in ARENA_HOME.
        """
        argv = [sys.executable, str(ROOT / "manage.py"), *map(str, arguments)]
        env = os.environ | {"DATABASE_URL": database_url()} | {k: str(v) for k, v in env.items()}
        self.jobs.append(Job(argv, env, self.folder / f"job-{len(self.jobs)}"))
        return self.jobs[-1]

    def __call__(self, *arguments, code=0, **env):
        """Run a command to its end, and return its `CommandResult`.

        `code` is as for `Job.finish`, and `env` is as for `start`.
        """
        return self.start(*arguments, **env).finish(code)

    def engines(self):
        """Return the IDs of the test's live processes whose command line names the mock engine."""
        return [pid for pid, line in marked_processes(self.mark).items() if MOCK.name in line]

    def end_all(self):
        """Kill the process group of each job that is still running."""
        for job in self.jobs:
            if job.process.poll() is None:
                os.killpg(job.pid, signal.SIGKILL)
                job.process.wait()
