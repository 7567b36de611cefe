"""Proxies that tests run on loopback: nginx, PgBouncer and an HTTP proxy that fails on request."""

import re
import shutil
import socket
import subprocess
import threading
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.postgres import free_port
from tests.support import ROOT, wait_until

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log error.log;
events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    server {{ listen 127.0.0.1:{port}; {location} }}
}}
"""
PGBOUNCER = """
[databases]
postgres = host=127.0.0.1 port={server_port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_file = users.txt
"""


@contextmanager
def nginx(folder, site, limit=None):
    """Run nginx in front of the URL `site`, and yield the URL of nginx.

    The `location` block comes from the manual, so that the documented configuration is tested.
    `limit`, such as "1m", replaces its `client_max_body_size`. The files of nginx go into `folder`.
    """
    manual = (ROOT / "docs/how-to/run-a-site.md").read_text()
    location = manual.partition("```nginx")[2].partition("```")[0]
    location, replaced = re.subn(r"proxy_pass \S+;", f"proxy_pass {site};", location)
    assert replaced == 1
    if limit:
        location = re.sub(r"max_body_size \w+", f"max_body_size {limit}", location)
    port = free_port()
    (folder / "nginx.conf").write_text(NGINX.format(port=port, location=location))
    with _listening(port, "nginx", "-p", folder, "-c", "nginx.conf", "-e", "error.log"):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def pgbouncer(server):
    """Run PgBouncer with default settings in front of `server`, and yield PgBouncer's URL."""
    port, folder = free_port(), server.folder
    files = {
        "pgbouncer.ini": PGBOUNCER.format(port=port, server_port=server.port),
        "users.txt": f'"arena" "{server.password}"\n',
    }
    for name, text in files.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o644)
    with _listening(port, "pgbouncer", "-q", "pgbouncer.ini", cwd=folder, user=server.user):
        yield f"postgres://arena:{server.password}@127.0.0.1:{port}/postgres"


@contextmanager
def _listening(port, name, *arguments, **options):
    """Run the program `name` during the `with` block, which begins once `port` takes connections.

    Skip the test if the program is not installed.
    """
    program = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if not program:
        pytest.skip(f"{name} is not installed")

    def is_listening():
        assert process.poll() is None, f"{name} did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([program, *arguments], **options) as process:
        try:
            wait_until(is_listening, name)
            yield
        finally:
            process.kill()


@contextmanager
def unreliable(site):
    """Yield an HTTP proxy for the URL `site`, which listens at `proxy.url` and fails on request.

    Set `proxy.fault` to a function that takes a request's path and returns one of these faults:

    - "": the request is relayed normally.
    - "request lost": the connection closes, and the site never gets the request.
    - "reply lost": the site handles the request, but the connection closes without a reply.
    - "repeated": the site gets the request twice.
    - "error page": the site handles the request, but the client gets a 502 page.
    - "cut": the client gets only the first half of the reply's body.
    - "cut, with no length": the same happens, and no Content-Length reveals the loss.
    """

    class Relay(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            fault = server.fault(self.path)
            if fault == "request lost":
                return
            try:
                if fault == "repeated":
                    self.forward(body)
                status, kind, content = self.forward(body)
            except (OSError, HTTPException):
                fault = "error page"
            if fault == "error page":
                status, kind, content = 502, "text/html", b"<h1>Bad Gateway</h1>"
            if fault == "reply lost":
                return
            with suppress(OSError):
                self.send_response(status)
                self.send_header("Content-Type", kind)
                if fault != "cut, with no length":
                    self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content[: len(content) // 2] if "cut" in fault else content)

        def forward(self, body):
            with closing(HTTPConnection(site.removeprefix("http://"), timeout=60)) as connection:
                connection.request(self.command, self.path, body, dict(self.headers))
                reply = connection.getresponse()
                return reply.status, reply.getheader("Content-Type"), reply.read()

        do_GET = do_POST = relay  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.fault, server.url = lambda _path: "", f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
