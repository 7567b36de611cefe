import argparse
import re
import secrets
from dataclasses import replace

import httpx
from django.conf import settings
from django.core.management.base import CommandParser

from arena.terminal import session, standing_workers
from arena.terminal.command import ArenaCommand, warn
from registry.errors import InvalidError
from runner import secrecy
from runner.services import workers

LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Command(ArenaCommand):
    help = "Run standing workers for a site elsewhere, with a controller's token in ARENA_TOKEN."
    points_to_import = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--url", help="the site's address; default: ARENA_URL")
        standing_workers.add_flags(parser)

    def run(self, options: argparse.Namespace) -> None:
        secrecy.hide("ARENA_TOKEN")
        workers.require_jobs(options.jobs, pin_cpus=options.pin_cpus)
        url = _site_address(options.url or settings.ARENA_URL)
        if not re.fullmatch(r"\w+", settings.ARENA_TOKEN, re.ASCII):
            raise InvalidError(
                "Set ARENA_TOKEN to a controller's token. On the site's host, "
                "`arena token NAME --role controller` prints one."
            )
        if url.startswith("http://") and httpx.URL(url).host not in LOOPBACK:
            warn("Warning: the token and the commands to run cross the network unencrypted.")
        config = session.worker_config(options, pools=tuple(options.pool), url=url)
        # Several containers can share a host name and a process ID, so the name gets a suffix.
        standing_workers.run_until_interrupted(
            replace(config, name=f"{config.name}-{secrets.token_hex(2)}")
        )


def _site_address(typed: str) -> str:
    """Return the site's base URL from `typed`, which may also be an admin or API URL.

    Raise `InvalidError` unless it is an HTTP or HTTPS URL without a user name or password.
    """
    try:
        url = httpx.URL(typed.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if (
        url.scheme not in ("http", "https")
        or not url.host
        or url.userinfo
        or (url.port or 0) > 65535
    ):
        raise InvalidError("Give the site's address, such as --url https://arena.example.com.")
    path = re.sub(r"/(admin|api/v1)(/.*)?$", "", url.path).rstrip("/")
    return f"{url.scheme}://{url.netloc.decode()}{path}"
