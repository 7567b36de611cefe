"""Gunicorn's settings under `serve`."""

import os
import signal
import threading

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
