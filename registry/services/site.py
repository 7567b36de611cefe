"""The HTTP client by which a host without the store or the database calls the site's API."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from typing import IO, Any
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import httpx
from django.conf import settings

from registry.errors import SiteDownError, UnavailableError

TIMEOUT = httpx.Timeout(60, connect=10)
# The site answers an upload only when all of it is on its disk.
UPLOAD_TIMEOUT = httpx.Timeout(600, connect=10)
CHUNK = 1024**2
# httpx speaks SOCKS only if its user has installed socksio.
_PROXY_SCHEMES = ("http", "https", *(("socks5", "socks5h") if find_spec("socksio") else ()))
_REMEDIES = {
    401: "ARENA_TOKEN is not a token of that site, or it was revoked.",
    403: "Set ARENA_TOKEN to a token with that role.",
    413: "Raise the limit of the proxy before the site (in nginx, client_max_body_size).",
}


class RefusalError(UnavailableError):
    """The site understood the request and refused it.

    `cause` is the API's error code, and `detail` is its message.
    """

    def __init__(self, text: str, cause: str, detail: str) -> None:
        super().__init__(text)
        self.cause, self.detail = cause, detail


class Download:
    """A response's body as a readable stream. A transfer that breaks off raises an error.

    Without a Content-Length (`has_length`), a truncated body may end as if it were complete.
    """

    def __init__(self, response: httpx.Response) -> None:
        self._chunks = response.iter_bytes(CHUNK)
        self.has_length = "Content-Length" in response.headers

    def read(self, _size: int, /) -> bytes:
        """Return the next chunk, whatever size is asked for, or no bytes at the end."""
        return next(self._chunks, b"")


def call(url: str, route: str, body: object) -> Any:
    """POST `body` as JSON to `route` in the API of the site at `url`, and return the parsed reply.

    Raise RefusalError if the site refuses, and SiteDownError if no usable reply comes.
    """
    with _sent(url, "request", "POST", route, json=body) as response:
        response.read()
        try:
            return response.json()
        except ValueError:
            raise SiteDownError(_not_an_arena(url, response)) from None


@contextmanager
def download(url: str, sha256: str) -> Iterator[Download]:
    """Yield a stream of the stored file `sha256` from the site at `url`.

    The content is not verified, so the caller must check its hash.
    """
    with _sent(url, "download", "GET", f"artifacts/{sha256}/") as response:
        yield Download(response)


def upload(url: str, content: IO[Any], size: int, sha256: str) -> None:
    """Send `content`, which has this `size` and `sha256`, to the store of the site at `url`."""
    headers = {"Content-Type": "application/octet-stream", "Content-Length": str(size)}
    body = iter(lambda: content.read(CHUNK), b"")
    details = {"content": body, "headers": headers, "timeout": UPLOAD_TIMEOUT}
    with _sent(url, f"upload of {size:,} bytes", "POST", f"artifacts/?sha256={sha256}", **details):
        pass


@contextmanager
def _sent(url: str, what: str, method: str, route: str, **details: Any) -> Iterator[httpx.Response]:
    """Send a request, and yield its successful response as a stream.

    Any failure raises RefusalError or SiteDownError, whose message calls the request `what`.
    """
    client = _client(url, settings.ARENA_TOKEN, os.getpid())
    try:
        with client.stream(method, route, **details) as response:
            if not response.is_success:
                raise _refusal(url, what, response)
            if response.headers.get("Content-Type", "").startswith("text/html"):
                raise SiteDownError(_not_an_arena(url, response))
            yield response
    except httpx.RequestError as error:
        cause = str(error).rstrip(".") or type(error).__name__
        raise SiteDownError(
            f"The site at {url} failed during the {what}: {cause}. Check the address, and that "
            "the site is up."
        ) from None


def _refusal(url: str, what: str, response: httpx.Response) -> UnavailableError:
    """Return the error to raise for an unsuccessful `response`.

    The API gives its reason in JSON. A proxy's error page gives no more than its status.
    """
    status = response.status_code
    if response.has_redirect_location:
        moved = response.headers["Location"].partition("/api/v1/")[0]
        return SiteDownError(f"{url} redirects to {moved}. Give the site's own address.")
    cause = detail = ""
    with suppress(ValueError, LookupError, TypeError):
        response.read()
        cause, detail = str(response.json()["code"]), str(response.json()["detail"])
    if not cause and status != 413:
        return SiteDownError(_not_an_arena(url, response))
    parts = [
        f"The site at {url} refused the {what}:",
        detail or f"{status}.",
        _REMEDIES.get(status),
    ]
    text = " ".join(filter(None, parts))
    return (
        SiteDownError(text) if status == 503 else RefusalError(text, cause or "too_large", detail)
    )


def _not_an_arena(url: str, response: httpx.Response) -> str:
    return (
        f"{url} answers {response.status_code} {response.reason_phrase}, with a page that is not "
        "from the arena's API. Check the address, any proxy before the site, and that it is up."
    )


@cache
def _client(url: str, token: str, _pid: int) -> httpx.Client:
    """Return the HTTP client for a site, cached by `_pid` so that each process has its own.

    Only the environment can name a proxy. Asking macOS for its proxy settings kills a forked
    process, and httpx asks unless it is given a transport.
    """
    # Gunicorn closes an idle connection after two seconds.
    limits = httpx.Limits(keepalive_expiry=1.5)
    transport = httpx.HTTPTransport(proxy=_proxy_for(httpx.URL(url)), limits=limits)
    return httpx.Client(
        base_url=f"{url}/api/v1/",
        headers={"Authorization": f"Token {token}"},
        timeout=TIMEOUT,
        transport=transport,
    )


def _proxy_for(address: httpx.URL) -> httpx.URL | None:
    """Return the proxy that the environment names for `address`, or None.

    As in curl, a bare HOST:PORT means HTTP. Raise UnavailableError for an unusable proxy setting.
    """
    proxies = getproxies_environment()
    scheme = address.scheme if address.scheme in proxies else "all"
    if scheme not in proxies or proxy_bypass_environment(address.netloc.decode(), proxies):
        return None
    with suppress(httpx.InvalidURL):
        named = proxies[scheme]
        proxy = httpx.URL(named if "://" in named else f"http://{named}")
        if proxy.scheme in _PROXY_SCHEMES and proxy.host:
            return proxy
    raise UnavailableError(
        f"The variable {scheme}_proxy does not name an HTTP proxy. Set it to HOST:PORT or "
        f"http://HOST:PORT, or add {address.host} to no_proxy."
    )
