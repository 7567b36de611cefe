"""Sends the client's HTTP requests, and retries a failed request whenever that is safe."""

import hashlib
import json
import os
import re
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any
from uuid import uuid4

import httpx

from registry.errors import ArenaError, InvalidError, TooLargeError, UnavailableError
from registry.programs import directories

from .errors import NotAuthenticatedError, from_code

Json = dict[str, Any]

CHUNK = 1024**2
PAGE_SIZE = 500
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 5.0
"""The seconds between retries. The pause doubles from the first value up to the second."""
_TIMEOUT = httpx.Timeout(600, connect=10)
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout)
_FROM_A_PROXY = (429, 502, 503, 504)


class Connection:
    """An authenticated HTTP connection to one site's API.

    A `route` is a path below `/api/v1/`, such as `engines/`. Query and body values that are None
    are not sent. A request is retried for up to `patience` seconds while the site is unreachable or
    busy. A request that fails raises an `ArenaError`.
    """

    def __init__(self, url: str, token: str, patience: float, *, use_proxies: bool = True) -> None:
        if not url.startswith(("http://", "https://")):
            raise InvalidError(f"The address must begin with http:// or https://: {url}")
        if not re.fullmatch(r"\s*[!-~]+\s*", token or ""):
            raise NotAuthenticatedError("The token is empty, or is not one word.")
        self.url, self.patience = url.rstrip("/").removesuffix("/api/v1"), patience
        self._http = httpx.Client(
            base_url=f"{self.url}/api/v1/",
            headers={"Authorization": f"Token {token.strip()}"},
            timeout=_TIMEOUT,
            trust_env=use_proxies,
        )

    def close(self) -> None:
        self._http.close()

    def get(self, route: str, **query: object) -> Any:
        """GET `route`, and return the decoded JSON response."""
        return self._send("GET", route, params=given(query)).json()

    def content(self, route: str) -> bytes:
        """GET `route`, and return the response's raw bytes."""
        return self._send("GET", route).content

    def each(self, route: str, **query: object) -> Iterator[Json]:
        """Yield the rows of all pages of a paginated `route`.

        A row that newer rows push onto the next page meanwhile is yielded only once.
        """
        number, before = 1, list[Json]()
        while True:
            page = self.get(route, **query, page=number, page_size=PAGE_SIZE)
            seen = {row.get("id") for row in before} - {None}
            yield from (row for row in page["results"] if row.get("id") not in seen)
            if not page["next"]:
                return
            number, before = number + 1, page["results"]

    def create(self, route: str, **body: object) -> Json:
        """POST `body` to a route that creates something, and return the JSON response.

        The request carries an Idempotency-Key, so a retry gets the first response and creates
        nothing more.
        """
        headers = {"Idempotency-Key": uuid4().hex}
        return dict(self._send("POST", route, json=_plain(body), headers=headers).json())

    def change(self, route: str, **body: object) -> Json:
        """PATCH `route` with `body`, and return the JSON response."""
        return dict(self._send("PATCH", route, json=_plain(body)).json())

    def act(self, route: str, **body: object) -> Json:
        """POST `body` to a route that takes no Idempotency-Key, and return the JSON response.

        The request is retried only if it was never sent.
        """
        return dict(self._send("POST", route, json=_plain(body), repeatable=False).json())

    def upload(self, route: str, path: Path, **query: object) -> Json:
        """PUT the file at `path`, or a directory as a tar file, and return the JSON response."""
        with directories.opened(path) as file:
            if route == "artifacts/":
                query["sha256"] = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
            headers = {"Content-Length": str(os.fstat(file.fileno()).st_size)}
            sent = self._send("PUT", route, file=file, params=given(query), headers=headers)
        return dict(sent.json())

    def download(self, route: str, path: Path, **query: object) -> None:
        """GET `route` and save the body at `path`. The file appears only once it is complete."""
        response = self._send("GET", route, params=given(query), stream=True)
        partial = path.with_name(f"{path.name}.{uuid4().hex[:8]}.part")
        try:
            with partial.open("wb") as file:
                file.writelines(response.iter_bytes(CHUNK))
            partial.replace(path)
        except httpx.HTTPError as error:
            raise UnavailableError(f"The download broke off: {error}") from error
        finally:
            response.close()
            partial.unlink(missing_ok=True)

    def _send(
        self,
        method: str,
        route: str,
        *,
        file: IO[bytes] | None = None,
        repeatable: bool = True,
        stream: bool = False,
        **details: Any,
    ) -> httpx.Response:
        """Send a request, with retries, and return the successful response.

        If `repeatable` is False, retry only a request that was never sent. Raise the last error
        when it is permanent or `patience` has run out.
        """
        deadline, pause, is_retry = None, FIRST_PAUSE, False
        while True:
            content = _chunks(file) if file else None
            request = self._http.build_request(method, route, content=content, **details)
            try:
                response = self._http.send(request, stream=stream)
                if response.is_success:
                    return self._require_api(response)
                response.read()
            except httpx.TransportError as failure:
                error: ArenaError = UnavailableError(
                    f"{self.url} cannot be reached: {str(failure) or type(failure).__name__}"
                )
                may_retry = repeatable or isinstance(failure, _NEVER_SENT)
            else:
                error, is_from_api = self._error(response)
                # The site answers `unavailable` to a retry while it still works on the first try.
                transient = ("database_busy", "unavailable") if is_retry else ("database_busy",)
                is_transient = (
                    error.code in transient
                    if is_from_api
                    else response.status_code in _FROM_A_PROXY
                )
                may_retry = repeatable and is_transient
            deadline = deadline or time.monotonic() + self.patience
            if not may_retry or time.monotonic() + pause > deadline:
                raise error
            time.sleep(pause)
            pause, is_retry = min(2 * pause, LONGEST_PAUSE), True

    def _require_api(self, response: httpx.Response) -> httpx.Response:
        """Return `response`. Raise UnavailableError if it is a web page, and so not the API's."""
        if response.headers.get("Content-Type", "").startswith("text/html"):
            raise UnavailableError(f"{self.url} answers with a web page, not as an arena.")
        return response

    def _error(self, response: httpx.Response) -> tuple[ArenaError, bool]:
        """Return the error for a failed `response`, and whether the API itself sent it.

        False means that something else answered, such as a proxy.
        """
        try:
            body = response.json()
            return from_code(body["code"], body["detail"]), True
        except (ValueError, KeyError, TypeError):
            message = f"{self.url} answers {response.status_code} {response.reason_phrase}"
            moved = (
                f", with {response.headers['Location']}" if response.has_redirect_location else ""
            )
            kind = TooLargeError if response.status_code == 413 else UnavailableError
            return kind(f"{message}{moved}."), False


def given(values: Mapping[str, Any]) -> Json:
    """Return `values` without the entries that are None."""
    return {name: value for name, value in values.items() if value is not None}


def _plain(body: Json) -> Json:
    """Return `body` as plain JSON values, converting numpy values and paths.

    Entries that are None are dropped. Raise InvalidError for a value that JSON cannot hold.
    """

    def convert(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else os.fspath(value)

    try:
        return dict(json.loads(json.dumps(given(body), default=convert, allow_nan=False)))
    except (TypeError, ValueError) as error:
        raise InvalidError(f"The request has a value that JSON lacks: {error}") from None


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    """Yield the content of `file` in pieces, from its start, so that a retry sends all of it."""
    file.seek(0)
    while chunk := file.read(CHUNK):
        yield chunk
