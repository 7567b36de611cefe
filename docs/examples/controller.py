"""An outside controller: `ARENA_TOKEN=... controller.py URL PLAY_COMMAND...`.

It claims matches until none is left. For each it runs PLAY_COMMAND with the two engines' commands
as further arguments, and reports the last word printed: white, black, draw or void.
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
    """The match was aborted or given to another."""


def post(route: str, **body: object) -> Any:
    """Every call is safe to repeat, so network errors and a busy server are simply retried."""
    headers = {
        "Authorization": f"Token {os.environ['ARENA_TOKEN']}",
        "Content-Type": "application/json",
        "Idempotency-Key": uuid.uuid4().hex,
    }
    request = Request(f"{URL}/api/v1/matches/{route}/", json.dumps(body).encode(), headers)
    for attempt in range(20):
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
        time.sleep(min(0.1 * 2**attempt, 10))
    sys.exit(f"{route}: the arena does not answer")


def play(match: dict[str, Any]) -> str:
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
