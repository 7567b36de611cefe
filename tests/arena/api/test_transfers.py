"""Tests of uploads and exports through the real `serve` and the manual's nginx configuration."""

import hashlib
import json
import subprocess
from http.client import IncompleteRead
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from django.db import connection

from tests.browser import address_of
from tests.proxies import nginx
from tests.support import program

# This size exceeds the sockets' buffers, so a refusal arrives while the upload is still being sent.
LARGE = 64 * 1024**2


@pytest.fixture
def site(shell):
    """Yield the URL of a real site that has no workers."""
    serve = shell.start("serve", "--port", 0, "--jobs", 0)
    yield address_of(serve)
    serve.stop()


def token(arena, role):
    return arena("token", role, "--role", role).out.strip()


@pytest.mark.slow
def test_curl_uploads_a_file_in_each_of_its_ways(site, arena, tmp_path):
    curl = [program("curl"), "-sS", "-H", f"Authorization: Token {token(arena, 'maintainer')}"]
    file = tmp_path / "my book.epd"

    def send(way, route, halfmoves):
        file.write_text(f"4k3/8/8/8/8/8/4P3/4K3 w - - {halfmoves} 60\n")
        argv = [*curl, *(word.format(file) for word in way), f"{proxy}/api/v1/{route}"]
        return json.loads(subprocess.check_output(argv))

    ways = [["-T", "{}"], ["-X", "POST", "-T", "{}"], ["--data-binary", "@{}"]]
    with nginx(tmp_path, site) as proxy:
        for number, way in enumerate(ways):
            stored = send(way, "artifacts/", number)
            assert stored == {"sha256": hashlib.sha256(file.read_bytes()).hexdigest()}
            assert send(way, f"artifacts/?sha256={stored['sha256']}", number) == stored
            assert "damaged" in send(way, f"artifacts/?sha256={'0' * 64}", number)["detail"]
            assert send(way, f"books/?name=book-{number}", number)["name"] == f"book-{number}"
        for number, way in enumerate(ways[:2], 10):
            assert send(way, "books/", number)["name"] == "my book.epd"


@pytest.mark.slow
def test_a_refused_large_upload_names_the_cause(site, arena, settings, tmp_path):
    with (tmp_path / "net.bin").open("wb") as file:
        file.truncate(LARGE)
    viewer, maintainer = token(arena, "viewer"), token(arena, "maintainer")

    def refusal(url, token):
        settings.ARENA_URL, settings.ARENA_TOKEN = url, token
        return arena.refused(
            "register", "a", "--command", "e net.bin", "--artifact", "net.bin", "--store"
        )

    with nginx(tmp_path, site) as proxy:
        for url in (site, proxy):
            assert "ARENA_TOKEN is not a token of that site" in refusal(url, "0" * 64)
            assert "needs the maintainer role, and yours is viewer" in refusal(url, viewer)
    with nginx(tmp_path, site, limit="1m") as proxy:
        assert "client_max_body_size" in refusal(proxy, maintainer)
    assert arena.json("list") == []


@pytest.mark.slow
def test_a_sender_that_reads_only_after_sending_gets_the_refusal(site):
    with pytest.raises(HTTPError, match="401") as refusal:
        urlopen(f"{site}/api/v1/artifacts/", bytes(LARGE // 4))
    refusal.value.close()


@pytest.mark.slow
def test_an_export_that_breaks_off_looks_broken_behind_nginx(site, pool, tmp_path):
    pool.win(pool.schedule(1)[0], "draw")
    headers = {"Authorization": f"Token {token(pool, 'viewer')}"}
    with nginx(tmp_path, site) as proxy, connection.cursor() as cursor:
        request = Request(f"{proxy}/api/v1/export/?format=csv", headers=headers)
        with urlopen(request) as whole:
            assert len(whole.readlines()) == 2
        # The query for the rows fails once the heading has been sent.
        cursor.execute("ALTER TABLE matches_match RENAME COLUMN result TO hidden")
        try:
            with urlopen(request) as broken, pytest.raises(IncompleteRead):
                broken.read()
        finally:
            cursor.execute("ALTER TABLE matches_match RENAME COLUMN hidden TO result")
