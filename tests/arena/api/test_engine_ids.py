"""Tests that every engine ID has its own URL in the API, although IDs may contain slashes."""

import json
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import quote

import pytest

from registry.models import Engine
from tests.browser import address_of

IDS = ["a/ratings", "a/clone", "a/abort/x", "actions", "x.json", "a%2Fb", "a?b", "a#b", "ü", "a/"]


@pytest.mark.parametrize("safe", ["/", ""], ids=["slashes", "encoded"])
@pytest.mark.slow
def test_an_engine_is_read_changed_cloned_and_removed_at_its_own_address(api, safe):
    others = list(Engine.objects.values())
    for id in IDS:
        route = f"engines/{quote(id, safe=safe)}/"
        api("POST engines/", {"id": id, "command": "e"}, 201)
        assert api(f"GET {route}")["id"] == id
        assert api(f"PATCH {route}", {"name": "New"}, role="operator")["id"] == id
        assert api(f"GET {route}ratings/")["count"] == 0
        assert api(f"POST {route}clone/", {"id": "child"}, 201)["parent_id"] == id
        api("DELETE engines/child/", status=204)
        api(f"DELETE {route}", status=403, role="operator")
        api(f"DELETE {route}", status=204)
    assert list(Engine.objects.values()) == others


def test_an_engine_named_like_a_route_does_not_hide_that_route(api, pool):
    for _ in range(2):
        pool.win(pool.schedule(1, "--engine", "a")[0], "a")
    assert api("GET engines/a/ratings/")["count"] == 2
    api("GET engines/a/clone/", status=405)
    for id in ("a/ratings", "a/clone"):
        api("POST engines/", {"id": id, "command": "e"}, 201)
        assert api(f"GET engines/{id}/")["id"] == id
    assert api("POST engines/a/clone/", {"id": "child"}, 201)["parent_id"] == "a"
    assert api("GET engines/a/ratings/?page=1")["count"] == 2
    previous = api("GET engines/a/ratings/?page=2&page_size=1")["previous"]
    assert previous.endswith("/engines/a/ratings/?page=1&page_size=1")


@pytest.mark.slow
def test_the_server_never_takes_an_encoded_slash_for_the_start_of_a_route(shell, pool):
    for id in ("x/y", "x/y/ratings"):
        pool("register", id, "--command", "e")
    headers = {"Authorization": f"Token {pool('token', 'me', '--role', 'maintainer').out.strip()}"}
    serve = shell.start("serve", "--port", 0, "--jobs", 0)
    address = address_of(serve).removeprefix("http://")

    def send(method, route):
        with closing(HTTPConnection(address)) as connection:
            connection.request(method, f"/api/v1/engines/{route}", headers=headers)
            return json.load(connection.getresponse())

    assert send("GET", "x%2Fy%2Fratings/")["id"] == "x/y/ratings"
    assert send("GET", "x%2Fy/ratings/")["results"] == []
    assert send("GET", "a%2fratings/")["code"] == "not_found"
    assert send("POST", "a%2Fdisable/")["code"] == "method_not_allowed"
    assert Engine.objects.get(pk="a").enabled
    serve.stop()
