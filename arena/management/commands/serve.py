import argparse
import ipaddress
import json
import os
import select
import socket
import subprocess
import sys
from contextlib import nullcontext

from django.conf import settings
from django.core.management.base import CommandParser

from arena.config.home import ROOT
from arena.public import editions
from arena.services import accounts
from arena.terminal import session
from arena.terminal.command import ArenaCommand, say, warn
from registry.errors import UnavailableError
from registry.inputs.text import count
from runner.cluster import Cluster
from runner.services import delivery, workers
from runner.services.housekeeping import Housekeeping, keep_pruning
from runner.services.retrying import DATABASE_ERRORS, is_transient, recover

LOOPBACK = "127.0.0.1"


class Command(ArenaCommand):
    help = "Serve the site and the API, with local workers."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--host", default=LOOPBACK, help=f"the address to listen on ({LOOPBACK})"
        )
        parser.add_argument(
            "--port", type=int, default=8000, help="the port (8000); 0 takes a free one"
        )
        parser.add_argument(
            "--private",
            action="store_true",
            help="for scripts: take a free port, print it and a token as JSON, and exit when "
            "stdin closes",
        )
        session.add_jobs(parser, default=min(os.cpu_count() or 1, 2))

    def run(self, options: argparse.Namespace) -> None:
        workers.require_jobs(options.jobs or 1, pin_cpus=options.pin_cpus)
        config = session.worker_config(options)
        if options.private and options.host != LOOPBACK:
            self.usage_error("--private serves on loopback only")
        with (
            session.Interruption() as interruption,
            _listen(options.host, 0 if options.private else options.port) as listener,
            accounts.temporary_token(actor=self.actor)
            if options.private
            else nullcontext() as token,
        ):
            housekeeping = Housekeeping()
            workers.allow_for_outage()
            if not token and (first := accounts.create_first_user(actor=self.actor)):
                say(
                    f"Log in as {first[0]} with the password {first[1]}",
                    f"It is shown only now. `changepassword {first[0]}` sets another.",
                )
            # The workers are forked first, so that they do not inherit the pipe to the web server's
            # stdin and keep it open.
            with (
                Cluster(config) if options.jobs else nullcontext() as cluster,
                _site(listener, options.host) as site,
            ):
                if not cluster:
                    keep_pruning()
                editions.keep_fresh()
                warn(*session.beyond_cores(config))
                host, port = listener.getsockname()[:2]
                address = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
                if token:
                    say(json.dumps({"url": address, "token": token}))
                else:
                    say(f"Serving {address} with {count(options.jobs, 'worker')}. Ctrl+C stops it.")
                if not ipaddress.ip_address(host).is_loopback and not settings.SECURE_SSL_REDIRECT:
                    warn("Warning: passwords and tokens cross the network unencrypted.")
                while (
                    not interruption.requested
                    and site.poll() is None
                    and (not cluster or cluster.is_alive())
                ):
                    if _wait(until_stdin_ends=bool(token)):
                        interruption.requested = True
                    if not cluster:
                        _stand_in_for_workers(housekeeping)
        if not interruption.requested:
            raise UnavailableError("The site or its workers stopped unexpectedly. See above.")


def _wait(*, until_stdin_ends: bool) -> bool:
    """Wait for one poll interval. Return True if `until_stdin_ends` is set and stdin is closed."""
    watched = [sys.stdin] if until_stdin_ends else []
    readable, _, _ = select.select(watched, [], [], session.POLL_SECONDS)
    return bool(readable) and not os.read(0, 1024)


def _stand_in_for_workers(housekeeping: Housekeeping) -> None:
    """Do the housekeeping and deliver the notifications that local workers otherwise would.

    `serve --jobs 0` needs this, because workers and controllers that use the API also produce
    verdicts and can be lost.
    """
    try:
        if housekeeping.do_if_due():
            delivery.deliver_due()
    except DATABASE_ERRORS as error:
        if not is_transient(error):
            raise
        recover(error)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=socket.SOMAXCONN)
        # Gunicorn sets TCP_NODELAY too late for a client that connects at once. Every reply to that
        # client would then wait 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener
    except (OSError, OverflowError) as error:
        raise UnavailableError(
            f"Cannot listen on {host}:{port}: {error}. Choose another with --host or --port."
        ) from None


def _site(listener: socket.socket, host: str) -> "subprocess.Popen[bytes]":
    """Start gunicorn on the socket `listener`, and return its process.

    Use the process in a `with` block. Leaving the block closes its stdin, which stops gunicorn, and
    waits for it to exit.
    """
    hosts = [os.environ.get("ARENA_ALLOWED_HOSTS", ""), host, socket.gethostname()]
    import_path = os.pathsep.join([str(ROOT), *sys.path])
    return subprocess.Popen(
        [
            sys.executable,
            "-P",
            "-m",
            "gunicorn",
            "--config=python:arena.config.gunicorn_settings",
            f"--bind=fd://{listener.fileno()}",
            "arena.wsgi",
        ],
        stdin=subprocess.PIPE,
        pass_fds=[listener.fileno()],
        process_group=0,
        env=os.environ | {"ARENA_ALLOWED_HOSTS": ",".join(hosts), "PYTHONPATH": import_path},
    )
