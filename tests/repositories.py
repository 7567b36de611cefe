"""Git repositories of a small real engine, a git server, and a server that takes notifications."""

import base64
import json
import os
import shutil
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import ROOT, program

# The flags of `source add` that build and bench the engine in the `tiny` repository.
RECIPE = ("--build", "make EXE={out}", "--bench", "{out} bench")
# The developer's own git configuration must not affect the tests.
_NO_GIT_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class Repository:
    """A new git repository at `path`, made by `git init` with `flags`. Its `str` is the path."""

    def __init__(self, path, *flags):
        self.path = path
        path.mkdir(exist_ok=True)
        self.git("init", "--initial-branch=main", *flags)

    def __str__(self):
        return str(self.path)

    def git(self, *arguments):
        """Run git with `arguments` in the repository, and return its output."""
        who = ("-c", "user.name=Tiny Developer", "-c", "user.email=tiny@example.com")
        argv = [program("git"), *who, "-c", "protocol.file.allow=always", *map(str, arguments)]
        env = os.environ | _NO_GIT_CONFIG
        return subprocess.check_output(argv, cwd=self.path, env=env, text=True).strip()

    def commit(self, message, files=(), branch=None):
        """Write `files` (a dict of texts by path), commit all changes, and return the commit ID.

        If `branch` is given, first create or reset that branch at `main`, and check it out.
        """
        if branch:
            self.git("checkout", "--quiet", "-B", branch, "main")
        for name, text in dict(files).items():
            (self.path / name).parent.mkdir(exist_ok=True)
            (self.path / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def id(self, ref, source="mine"):
        """Return the engine ID that the commit `ref` gets in `source`, such as mine@514ce93871."""
        return f"{source}@{self.git('rev-parse', ref + '^{commit}')[:10]}"


@pytest.fixture
def tiny(tmp_path):
    """Return a `Repository` of the C engine in `engines/tiny`, or skip without `cc` and `make`.

    The branch `main` searches to depth 1. The branch `patch`, which is checked out, searches to
    depth 3.
    """
    program("cc")
    program("make")
    shutil.copytree(ROOT / "tests" / "engines" / "tiny", tmp_path / "tiny")
    repository = Repository(tmp_path / "tiny")
    repository.commit("Play chess")
    repository.commit("Search deeper", {"depth.h": "#define DEPTH 3\n"}, branch="patch")
    return repository


class _GitHandler(BaseHTTPRequestHandler):
    """A handler for git's smart HTTP protocol and for downloads through the Git LFS API."""

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        login = self.server.login
        expected = f"Basic {base64.b64encode(login.encode()).decode()}"
        if login and self.headers["Authorization"] != expected:
            self.reply(401, {"WWW-Authenticate": 'Basic realm="git"'})
        elif self.path.endswith("/info/lfs/objects/batch"):
            self.lfs_batch(json.loads(body)["objects"])
        elif self.path.startswith("/lfs/"):
            self.reply(200, {}, self.lfs_file(self.path.removeprefix("/lfs/")).read_bytes())
        else:
            self.git_backend(body)

    do_GET = do_POST = answer  # noqa: N815

    def lfs_file(self, oid):
        return next(self.server.root.glob(f"*/.git/lfs/objects/*/*/{oid}"), None)

    def lfs_batch(self, objects):
        for one in objects:
            if self.lfs_file(one["oid"]):
                one["actions"] = {"download": {"href": f"{self.server.url}/lfs/{one['oid']}"}}
            else:
                one["error"] = {"code": 404, "message": "Object does not exist"}
        headers = {"Content-Type": "application/vnd.git-lfs+json"}
        self.reply(200, headers, json.dumps({"objects": objects}).encode())

    def git_backend(self, body):
        path, _, query = self.path.partition("?")
        env = {
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        argv = [self.server.git, "http-backend"]
        done = subprocess.run(argv, input=body, env=env, capture_output=True, check=False)
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self.reply(int(headers.pop("Status", "200")[:3]), headers, content)

    def reply(self, status, headers, content=b""):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@contextmanager
def git_server(root, login=""):
    """Yield an HTTP server that serves the repositories in `root` at `server.url`.

    If `login` is given, as USER:PASSWORD, the server requires that login. `server.url_as(userinfo)`
    returns the URL with `userinfo@` before the host.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _GitHandler) as server:
        server.root, server.login, server.git = root, login, program("git")
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.url_as = lambda userinfo: server.url.replace("://", f"://{userinfo}@")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def listener():
    """Yield an HTTP server that receives the notifications sent to its Apprise address, `url`.

    `messages` holds the JSON body of each accepted notification, `titles()` returns their titles,
    and `calls` counts all requests. Set `refusals` to answer that many of the first requests with
    status 500. Clear the event `release` to hold back the answers until it is set again.
    """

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
