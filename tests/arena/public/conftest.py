"""Fixtures and helpers that read the public pages as a visitor without a login."""

import re
from html import unescape
from urllib.parse import urldefrag, urljoin

import pytest

from arena.public import editions, views
from registry.models import Pool

HOME = "/public/default/"


def addresses_in(html):
    """Return the value of each `href` and `src` attribute in `html`."""
    return [unescape(one) for one in re.findall(r'(?:href|src)="([^"]*)"', html)]


def rows_of(html, table):
    """Return the text of the cells, row by row, in the body of the table whose ID is `table`."""
    body = re.search(rf'<table id="{table}".*?<tbody>(.*?)</tbody>', html, re.S)[1]
    return [
        [unescape(re.sub("<.*?>", "", cell)) for cell in re.findall("<td.*?>(.*?)</td>", row)]
        for row in body.splitlines()
    ]


def pgn(white, black, result="1-0", moves="1. e4 e5", **tags):
    tags = {"White": white, "Black": black, "Result": result, **tags}
    return "".join(f'[{k} "{v}"]\n' for k, v in tags.items()) + f"\n{moves} {result}\n\n"


class Visitor:
    """A client without a login."""

    def __init__(self, client):
        self.client = client

    def catch_up(self):
        """Refresh the public lists, as `serve` does in the background, and clear the cache."""
        for pool in Pool.objects.filter(public=True):
            editions.refresh(pool)
        views._cache.clear()

    def get(self, path, status=200, **options):
        """Request `path`, relative to `HOME`, and assert that the response has `status`."""
        response = self.client.get(urljoin(HOME, path), **options)
        assert response.status_code == status, path
        return response

    def crawl(self, home=HOME):
        """Follow all links that stay under `home`, and return the responses by URL."""
        self.catch_up()
        found, waiting = {}, [home + "index.html"]
        while waiting:
            if (address := waiting.pop()) not in found and address.startswith(home):
                found[address] = page = self.get(address)
                if address.endswith(".html"):
                    waiting += (urldefrag(urljoin(address, a))[0] for a in addresses_in(page.text))
        return found


@pytest.fixture
def visitor(pool, client, monkeypatch):
    """Make the default pool public, and return a `Visitor`."""
    # Pages expire at `catch_up` and never by the clock, however slow the machine is.
    monkeypatch.setattr(views._cache, "get_backend_timeout", lambda _seconds: None)
    pool("pool", "update", "default", "--public")
    views._cache.clear()
    return Visitor(client)


@pytest.fixture
def load(arena, tmp_path):
    """Return a function that imports games from PGN strings, passing `flags` to `import`."""

    def load(*games, flags=()):
        (tmp_path / "games.pgn").write_text("".join(games))
        arena("import", tmp_path / "games.pgn", *flags)

    return load
