"""Tests of which roles and tokens may use each route of the API."""

import re

import pytest
from django.contrib.auth.models import User
from knox.models import AuthToken

from arena.api.urls import router, uploads
from registry.models import Event

ROLES = ["viewer", "controller", "operator", "maintainer"]
# These two patterns match the routes that need the controller role and the maintainer role, such as
# "POST matches/claim/" and "POST engines/". Any other route needs a viewer for GET, and an operator
# otherwise.
CONTROLLER = r"POST matches/(claim|<int:id>/(heartbeat|report|release))/|POST jobs/.*"
MAINTAINER = (
    r"POST (engines|pools|tunings|screens|(sources|presets|recipients|book-orders).*)/"
    r"|POST .*/(clone|freeze|accept-changes|untrack|merge|unmerge)/"
    r"|PATCH (pools|sources)/.*|DELETE .*|\w+ (books|artifacts|imports)/.*"
)
ROUTES = [
    f"{method.upper()} {url.pattern}"
    for url in router.urls + uploads.urls
    for method in url.callback.actions
    if method != "head"
]


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_with_every_role_and_with_none(api, route):
    if route.startswith("GET"):
        needed = "viewer"
    elif re.fullmatch(CONTROLLER, route):
        needed = "controller"
    else:
        needed = "maintainer" if re.fullmatch(MAINTAINER, route) else "operator"
    request, events = re.sub("<.*?>", "999", route), Event.objects.count()
    api(request, status=401, role=None)
    api(request, status=401, role="main_" + "0" * 64)
    for role in ROLES[: ROLES.index(needed)]:
        api(request, status=403, role=role)
    assert Event.objects.count() == events
    for role in ROLES[ROLES.index(needed) :]:
        assert api(request, status=None, role=role).status_code in (200, 201, 400, 404)


def test_a_token_is_hashed_limited_to_its_role_and_revocable(api, pool):
    weak = pool("token", "bot", "--role", "viewer").out.strip()
    strong = pool("token", "bot", "--role", "operator").out.strip()
    assert weak not in repr(list(AuthToken.objects.values()))
    api("POST engines/a/enable/", role=weak, status=403)
    api("POST engines/a/enable/", role=strong)
    User.objects.get(username="bot").groups.clear()
    api("GET engines/", role=strong, status=403)
    pool("token", "bot", "--revoke")
    api("GET engines/", role=strong, status=401)


def test_a_browser_session_reads_the_schema_but_drives_nothing(api, browser):
    api("GET schema/", role=None, status=401)
    client = browser("maintainer")
    assert "/api/v1/matches/claim/" in client.get("/api/v1/schema/").json()["paths"]
    assert client.post("/api/v1/engines/a/disable/").status_code == 401


def test_an_operator_cannot_name_code_for_workers_to_run(api):
    for name in ("rules_python", "module_dir"):
        api("POST runs/", {"games": 1, "conditions": {name: "/tmp/x"}}, 400, "operator")
