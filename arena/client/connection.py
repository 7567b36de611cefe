"""Requests to one site, repeated whenever that is safe."""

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
_TIMEOUT = httpx.Timeout(600, connect=10)
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout)
_FROM_A_PROXY = (429, 502, 503, 504)


class Connection:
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
        return self._send("GET", route, params=given(query)).json()

    def content(self, route: str) -> bytes:
        return self._send("GET", route).content

    def each(self, route: str, **query: object) -> Iterator[Json]:
        """The rows of all pages. One that moves to the next page meanwhile comes only once."""
        number, before = 1, list[Json]()
        while True:
            page = self.get(route, **query, page=number, page_size=PAGE_SIZE)
            seen = {row.get("id") for row in before} - {None}
            yield from (row for row in page["results"] if row.get("id") not in seen)
            if not page["next"]:
                return
            number, before = number + 1, page["results"]

    def create(self, route: str, **body: object) -> Json:
        """Its key makes the site answer a repeat with what the first request made."""
        headers = {"Idempotency-Key": uuid4().hex}
        return dict(self._send("POST", route, json=_plain(body), headers=headers).json())

    def change(self, route: str, **body: object) -> Json:
        return dict(self._send("PATCH", route, json=_plain(body)).json())

    def act(self, route: str, **body: object) -> Json:
        """For what takes no key. It is repeated only if it has surely done nothing."""
        return dict(self._send("POST", route, json=_plain(body), repeatable=False).json())

    def upload(self, route: str, path: Path, **query: object) -> Json:
        """Stream a file, or a directory's tar file."""
        with directories.opened(path) as file:
            if route == "artifacts/":
                query["sha256"] = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
            headers = {"Content-Length": str(os.fstat(file.fileno()).st_size)}
            sent = self._send("PUT", route, file=file, params=given(query), headers=headers)
        return dict(sent.json())

    def download(self, route: str, path: Path, **query: object) -> None:
        """The file appears only when it is whole."""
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
        until, pause, is_repeat = None, FIRST_PAUSE, False
        while True:
            content = _chunks(file) if file else None
            request = self._http.build_request(method, route, content=content, **details)
            try:
                response = self._http.send(request, stream=stream)
                if response.is_success:
                    return self._require_api(response)
                response.read()
            except httpx.TransportError as broken:
                error: ArenaError = UnavailableError(
                    f"{self.url} cannot be reached: {broken or type(broken).__name__}"
                )
                may_pass = repeatable or isinstance(broken, _NEVER_SENT)
            else:
                error, is_own = self._error(response)
                # A repeat that overtakes its first request is told `unavailable`.
                passing = ("database_busy", "unavailable") if is_repeat else ("database_busy",)
                is_passing = (
                    error.code in passing if is_own else response.status_code in _FROM_A_PROXY
                )
                may_pass = repeatable and is_passing
            until = until or time.monotonic() + self.patience
            if not may_pass or time.monotonic() + pause > until:
                raise error
            time.sleep(pause)
            pause, is_repeat = min(2 * pause, LONGEST_PAUSE), True

    def _require_api(self, response: httpx.Response) -> httpx.Response:
        if response.headers.get("Content-Type", "").startswith("text/html"):
            raise UnavailableError(f"{self.url} answers with a web page, not as an arena.")
        return response

    def _error(self, response: httpx.Response) -> tuple[ArenaError, bool]:
        """And whether it is the API's own."""
        try:
            body = response.json()
            return from_code(body["code"], body["detail"]), True
        except (ValueError, KeyError, TypeError):
            told = f"{self.url} answers {response.status_code} {response.reason_phrase}"
            moved = (
                f", with {response.headers['Location']}" if response.has_redirect_location else ""
            )
            kind = TooLargeError if response.status_code == 413 else UnavailableError
            return kind(f"{told}{moved}."), False


def given(values: Mapping[str, Any]) -> Json:
    return {name: value for name, value in values.items() if value is not None}


def _plain(body: Json) -> Json:
    """numpy's numbers and paths become what JSON has."""

    def convert(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else os.fspath(value)

    try:
        return dict(json.loads(json.dumps(given(body), default=convert, allow_nan=False)))
    except (TypeError, ValueError) as error:
        raise InvalidError(f"The request has a value that JSON lacks: {error}") from None


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    while chunk := file.read(CHUNK):
        yield chunk
