"""How a host without the store reaches the site that has it."""

from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException, HTTPResponse
from typing import IO, Any
from urllib.request import Request, urlopen

from django.conf import settings

from registry.errors import UnavailableError

TIMEOUT_SECONDS = 60


def configured() -> bool:
    return bool(settings.ARENA_URL and settings.ARENA_TOKEN)


@contextmanager
def download(sha256: str) -> Iterator[HTTPResponse]:
    if not configured():
        raise UnavailableError(
            f"This host has no intact copy of the stored file {sha256[:12]}. Set ARENA_URL and "
            "ARENA_TOKEN so that it can download it, or upload the file again."
        )
    with _request(f"artifacts/{sha256}/") as response:
        yield response


def upload(content: IO[Any], size: int, sha256: str) -> None:
    headers = {"Content-Type": "application/octet-stream", "Content-Length": str(size)}
    with _request(f"artifacts/?sha256={sha256}", content, headers):
        pass


@contextmanager
def _request(
    route: str, body: IO[Any] | None = None, headers: dict[str, str] | None = None
) -> Iterator[HTTPResponse]:
    request = Request(f"{settings.ARENA_URL}/api/v1/{route}", body, headers or {})
    request.add_unredirected_header("Authorization", f"Token {settings.ARENA_TOKEN}")
    try:
        with urlopen(request, timeout=TIMEOUT_SECONDS) as response:
            yield response
    except (OSError, HTTPException) as error:
        raise UnavailableError(
            f"The artifact store at {settings.ARENA_URL} failed: {error}. Check ARENA_URL and "
            "ARENA_TOKEN."
        ) from None
