"""Runs a private `arena serve` on the loopback address, for `Arena.local`."""

import json
import os
import subprocess
import sys
import tempfile
from os import PathLike
from pathlib import Path

from registry.errors import UnavailableError

# This is longer than a stopping worker waits for an engine that is saving its state.
STOP_SECONDS = 120
_OF_ANOTHER_SITE = ("ARENA_URL", "ARENA_TOKEN", "DJANGO_SETTINGS_MODULE")
_START = "import sys; sys.path.append(sys.argv.pop(1)); from arena.cli import main; main()"


class LocalSite:
    """A child process that runs `serve --private`, with the `url` and `token` to reach it.

    Creating the object waits until the site is ready, and raises UnavailableError if it does not
    start. The process ends at `stop`, or when the parent process ends.
    """

    def __init__(self, jobs: int | None, home: str | PathLike[str] | None) -> None:
        env = {name: value for name, value in os.environ.items() if name not in _OF_ANOTHER_SITE}
        if home is not None:
            env.pop("DATABASE_URL", None)
            env["ARENA_HOME"] = str(Path(home).absolute())
        flags = ["--private", *([] if jobs is None else [f"--jobs={jobs}"])]
        self._errors = tempfile.TemporaryFile("a+", errors="replace")  # noqa: SIM115 (until `stop`)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, str(Path(__file__).parents[2]), "serve", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env=env,
            # Ctrl+C must reach only the parent, which then stops the site cleanly.
            start_new_session=True,
        )
        assert self._process.stdout
        try:
            if not (line := self._process.stdout.readline()):
                raise UnavailableError(f"The local arena did not start: {self._read_stderr()}")
            # If the site has upgraded the database, its stderr says where the old copy is.
            if stderr := self._read_stderr():
                print(stderr, file=sys.stderr)
            access = json.loads(line)
        except BaseException:
            self.stop()
            raise
        self.url: str = access["url"]
        self.token: str = access["token"]

    def _read_stderr(self) -> str:
        """Return the end of what the process has written to stderr so far."""
        self._errors.seek(0)
        return self._errors.read()[-2000:].strip()

    def stop(self) -> None:
        """Stop the site and wait for it. Kill it if that takes longer than `STOP_SECONDS`."""
        # Closing stdin is not enough, because a fork of the parent may hold the pipe open.
        self._process.terminate()
        with self._errors, self._process:
            try:
                self._process.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                self._process.kill()
