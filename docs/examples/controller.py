"""An outside controller: `ARENA_TOKEN=... controller.py URL PLAY_COMMAND...`.

The script claims matches until none is left. For each match it runs PLAY_COMMAND with the two
engines' commands as further arguments. The last word that PLAY_COMMAND prints is reported as the
result: white, black or draw. Any other word voids the match.
"""

import json
import os
import socket
import subprocess
import sys
import time
import uuid
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

URL, *PLAY = sys.argv[1:]
NAME = f"{socket.gethostname()}:{os.getpid()}"


class LeaseLostError(Exception):
    """The match was aborted, or was given to another controller."""


def post(route: str, **body: object) -> Any:
    """Send `body` to a route under /api/v1/matches/, and return the decoded answer.

    Every call is safe to repeat, so it is retried after a network error or a server error. Raise
    LeaseLostError if the server answers 409.
    """
    headers = {
        "Authorization": f"Token {os.environ['ARENA_TOKEN']}",
        "Content-Type": "application/json",
        "Idempotency-Key": uuid.uuid4().hex,
    }
    request = Request(f"{URL}/api/v1/matches/{route}/", json.dumps(body).encode(), headers)
    for attempt in range(80):
        try:
            with urlopen(request, timeout=60) as response:
                return json.loads(response.read() or "null")
        except HTTPError as error:
            if error.code == 409:
                raise LeaseLostError from None
            if error.code < 500:
                sys.exit(f"{route}: {error.read().decode()}")
        except (OSError, HTTPException) as error:
            print(f"{route}: {error}; trying again", file=sys.stderr)
        time.sleep(min(0.1 * 2**attempt, 2))
    sys.exit(f"{route}: the arena does not answer")


def play(match: dict[str, Any]) -> str:
    """Run PLAY_COMMAND for `match` and return its output, renewing the lease meanwhile."""
    command = [*PLAY, match["white_command"], match["black_command"]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as game:
        try:
            while True:
                try:
                    return game.communicate(timeout=match["lease_seconds"] / 3)[0]
                except subprocess.TimeoutExpired:
                    post(f"{match['id']}/heartbeat", lease=match["lease"])
        finally:
            game.kill()


while match := post("claim", worker=NAME, lease_seconds=int(os.environ.get("LEASE_SECONDS", "30"))):
    try:
        output = play(match)
        word = "".join(output.split()[-1:])
        result = word if word in ("white", "black", "draw") else "void"
        post(f"{match['id']}/report", lease=match["lease"], result=result, log=output)
        print(f"match {match['id']}: {result}", flush=True)
    except LeaseLostError:
        print(f"match {match['id']}: dropped", flush=True)
