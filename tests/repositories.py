"""Git repositories of a small real engine, and a listener for notifications."""

import json
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import ROOT, program

RECIPE = ("--build", "make EXE={out}", "--bench", "{out} bench")
_NO_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class Repository:
    def __init__(self, path):
        self.path = path
        path.mkdir(exist_ok=True)
        self.git("init", "--initial-branch=main")

    def __str__(self):
        return str(self.path)

    def git(self, *arguments):
        who = ("-c", "user.name=Tiny Developer", "-c", "user.email=tiny@example.com")
        argv = [program("git"), *who, "-c", "protocol.file.allow=always", *map(str, arguments)]
        env = os.environ | _NO_SETTINGS
        return subprocess.check_output(argv, cwd=self.path, env=env, text=True).strip()

    def commit(self, message, files=(), branch=None):
        if branch:
            self.git("checkout", "--quiet", "-B", branch, "main")
        for name, text in dict(files).items():
            (self.path / name).parent.mkdir(exist_ok=True)
            (self.path / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def id(self, ref, source="mine"):
        return f"{source}@{self.git('rev-parse', ref + '^{commit}')[:10]}"


@pytest.fixture
def tiny(tmp_path):
    """`patch` searches deeper than `main`."""
    program("cc"), program("make")
    shutil.copytree(ROOT / "tests" / "engines" / "tiny", tmp_path / "tiny")
    repository = Repository(tmp_path / "tiny")
    repository.commit("Play chess")
    repository.commit("Search deeper", {"depth.h": "#define DEPTH 3\n"}, branch="patch")
    return repository


@pytest.fixture
def listener():
    """Its `messages` are those that it took, after refusing as many as `refusals` says."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.calls += 1
            server.release.wait()
            if server.calls > server.refusals:
                server.messages.append(body)
            self.send_response(200 if server.calls > server.refusals else 500)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.messages, server.calls, server.refusals = [], 0, 0
        server.release = threading.Event()
        server.release.set()
        server.url = f"json://127.0.0.1:{server.server_port}/hook/s3cr3t-t0ken"
        server.titles = lambda: [message["title"] for message in server.messages]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.release.set()
        server.shutdown()
