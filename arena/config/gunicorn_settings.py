"""The Gunicorn configuration that `serve` uses."""

import os
import signal
import threading
import time
from contextlib import suppress
from typing import Any

_LINGER_SECONDS = 2

worker_class = "gthread"
workers = 2
threads = 8
preload_app = True
graceful_timeout = 5
loglevel = "warning"
control_socket_disable = True


def when_ready(_server: object) -> None:
    """Start a thread that stops Gunicorn when its stdin closes. Gunicorn calls this at startup.

    `serve` holds the other end of the pipe, so the site ends with `serve`, however that dies.
    """

    def follow() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=follow, daemon=True).start()


def post_request(_worker: object, request: Any, environ: dict[str, Any], response: Any) -> None:
    """After an error response, read and discard the request's body for a few seconds at most.

    This lets the sender read the error. Gunicorn alone hangs up after 64 KB, and a proxy that is
    still sending then reports 502 instead.
    """
    if response is None or not response.headers_sent or response.status_code < 400:
        return
    connection, deadline = environ["gunicorn.socket"], time.monotonic() + _LINGER_SECONDS
    with suppress(OSError):
        connection.settimeout(_LINGER_SECONDS)
        try:
            while time.monotonic() < deadline and request.body.read(65536):
                pass
        finally:
            connection.settimeout(None)
