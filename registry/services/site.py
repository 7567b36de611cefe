"""How a host without the store reaches the site that has it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from ssl import SSLError
from typing import IO, Any
from urllib.error import HTTPError, URLError
from urllib.request import HTTPHandler, HTTPSHandler, Request, build_opener

from django.conf import settings

from registry.errors import UnavailableError

TIMEOUT_SECONDS = 60
# The site answers an upload only when all of it is on its disk.
UPLOAD_TIMEOUT_SECONDS = 600
MAX_ERROR_BYTES = 4096
_REMEDIES = {
    401: "ARENA_TOKEN is not a token of that site, or it was revoked.",
    403: "Set ARENA_TOKEN to a token with that role.",
    413: "Raise the limit of the proxy before the site (in nginx, client_max_body_size).",
}


def configured() -> bool:
    return bool(settings.ARENA_URL and settings.ARENA_TOKEN)


@contextmanager
def download(sha256: str) -> Iterator[HTTPResponse]:
    if not configured():
        raise UnavailableError(
            f"This host has no intact copy of the stored file {sha256[:12]}. Set ARENA_URL and "
            "ARENA_TOKEN so that it can download it, or upload the file again."
        )
    with _send(_request(f"artifacts/{sha256}/"), "download", TIMEOUT_SECONDS) as response:
        yield response


def upload(content: IO[Any], size: int, sha256: str) -> None:
    request = _request(f"artifacts/?sha256={sha256}", content)
    request.add_header("Content-Type", "application/octet-stream")
    request.add_header("Content-Length", str(size))
    with _send(request, f"upload of {size:,} bytes", UPLOAD_TIMEOUT_SECONDS):
        pass


def _request(route: str, body: IO[Any] | None = None) -> Request:
    request = Request(f"{settings.ARENA_URL}/api/v1/{route}", body)
    request.add_unredirected_header("Authorization", f"Token {settings.ARENA_TOKEN}")
    return request


@contextmanager
def _send(request: Request, what: str, timeout: float) -> Iterator[HTTPResponse]:
    store = f"The artifact store at {settings.ARENA_URL}"
    try:
        with build_opener(_Handler, _SecureHandler).open(request, timeout=timeout) as response:
            yield response
    except HTTPError as refusal:
        with refusal:
            cause = _explain(refusal, request)
        raise UnavailableError(f"{store} refused the {what}: {cause}") from None
    except (OSError, HTTPException) as error:
        reason = error.reason if isinstance(error, URLError) else error
        raise UnavailableError(
            f"{store} failed during the {what}: {reason}. Check ARENA_URL and that the site is up."
        ) from None


def _explain(refusal: HTTPError, request: Request) -> str:
    if refusal.url != request.full_url:
        return f"it redirects to {refusal.url}. Set ARENA_URL to the site's own address."
    sentences = [f"{refusal.code} {refusal.reason}."]
    # The API says why in JSON. A proxy's page says no more than its status.
    with suppress(OSError, HTTPException, ValueError, LookupError, TypeError):
        sentences.append(str(json.loads(refusal.read(MAX_ERROR_BYTES))["detail"]))
    if refusal.code in _REMEDIES:
        sentences.append(_REMEDIES[refusal.code])
    return " ".join(sentences)


class _Connection(HTTPConnection):
    """A server that refuses a large body answers and hangs up while the body is being sent.

    urllib would report the broken pipe. This goes on to read the answer.
    """

    def request(self, *arguments: Any, **options: Any) -> None:
        self.connect()
        with suppress(ConnectionError, SSLError):
            super().request(*arguments, **options)


class _SecureConnection(_Connection, HTTPSConnection):
    pass


class _Handler(HTTPHandler):
    def http_open(self, request: Request) -> HTTPResponse:
        return self.do_open(_Connection, request)


class _SecureHandler(HTTPSHandler):
    def https_open(self, request: Request) -> HTTPResponse:
        return self.do_open(_SecureConnection, request)
