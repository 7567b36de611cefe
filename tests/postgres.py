"""A temporary PostgreSQL server, which listens on loopback and on a socket in its own folder.

`python -m tests.postgres COMMAND...` starts such a server, and runs COMMAND with the server's URL
in ARENA_TEST_DATABASE_URL.
"""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path


def binaries():
    """Return the folder of PostgreSQL's programs, or None if PostgreSQL is not installed."""
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    found = shutil.which("pg_ctl", path=os.pathsep.join([*debian, os.environ["PATH"]]))
    return Path(found).parent if found else None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class Server:
    """A new PostgreSQL cluster in `folder`. Clients reach it at `url` after `control("start")`."""

    def __init__(self, folder):
        self.folder, password = Path(folder), secrets.token_hex(16)
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        (self.folder / "password").write_text(password)
        self.sockets = self.folder / "Sockets"
        self.sockets.mkdir()
        if self.user:
            for path in (self.folder, self.folder / "password", self.sockets):
                shutil.chown(path, self.user)
        self.port, self.password = free_port(), password
        self.url = f"postgres://arena:{password}@127.0.0.1:{self.port}/postgres"
        self._run(
            "initdb", "-U", "arena", "--pwfile=password", "--auth=scram-sha-256", "-EUTF8", "-N"
        )

    def control(self, action, mode="fast"):
        """Run `pg_ctl` with `action`, such as "start" or "stop", and wait until that is done."""
        options = f"-h 127.0.0.1 -p {self.port} -k {self.sockets} -c fsync=off"
        self._run("pg_ctl", "-w", "-l", "log", "-o", options, "-m", mode, action)

    def _run(self, program, *arguments):
        subprocess.run(
            [binaries() / program, "-D", "data", *arguments],
            cwd=self.folder,
            user=self.user,
            env={"PATH": os.environ["PATH"], "LC_ALL": "C"},
            stdout=subprocess.DEVNULL,
            check=True,
        )


@contextmanager
def private_server():
    """Yield a running `Server`, and afterwards stop it and delete its files."""
    with tempfile.TemporaryDirectory(prefix="arena-postgres-", dir="/tmp") as folder:
        server = Server(folder)
        server.control("start")
        try:
            yield server
        finally:
            server.control("stop", "immediate")


if __name__ == "__main__":
    with private_server() as server:
        code = subprocess.call(
            sys.argv[1:], env=os.environ | {"ARENA_TEST_DATABASE_URL": server.url}
        )
    sys.exit(code)
