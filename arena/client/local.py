"""A private `serve` on loopback, for as long as its owner lives."""

import json
import os
import subprocess
import sys
import tempfile
from os import PathLike
from pathlib import Path

from registry.errors import UnavailableError

# Longer than the workers' own wait for an engine that is saving.
STOP_SECONDS = 120
_OF_ANOTHER_SITE = ("ARENA_URL", "ARENA_TOKEN", "DJANGO_SETTINGS_MODULE")
_START = "import sys; sys.path.append(sys.argv.pop(1)); from arena.cli import main; main()"


class LocalSite:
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
            # Ctrl+C is for its owner, which then stops it in order.
            start_new_session=True,
        )
        assert self._process.stdout
        try:
            if not (line := self._process.stdout.readline()):
                raise UnavailableError(f"The local arena did not start: {self._said()}")
            # It may have upgraded the database, and then says where the copy is.
            if said := self._said():
                print(said, file=sys.stderr)
            access = json.loads(line)
        except BaseException:
            self.stop()
            raise
        self.url: str = access["url"]
        self.token: str = access["token"]

    def _said(self) -> str:
        self._errors.seek(0)
        return self._errors.read()[-2000:].strip()

    def stop(self) -> None:
        # A process that its owner has forked may hold its stdin open.
        self._process.terminate()
        with self._errors, self._process:
            try:
                self._process.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                self._process.kill()
