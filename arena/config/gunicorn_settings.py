"""Gunicorn's settings under `serve`."""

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
    """`serve` holds the other end of stdin, so the site ends with it, however it dies."""

    def follow() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=follow, daemon=True).start()


def post_request(_worker: object, request: Any, environ: dict[str, Any], response: Any) -> None:
    """Discard a refused body for a moment, so that its sender gets to read the refusal.

    Gunicorn hangs up after 64 KB. A proxy that is still sending then reports 502 instead.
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
