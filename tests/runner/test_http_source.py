"""Tests how an HTTP worker copes with network faults, and what its token may not do."""

import socket
import urllib.request
from dataclasses import replace
from datetime import timedelta

import httpx
import pytest

from arena.services import accounts
from arena.services.roles import Role
from matches.models import Match
from registry.errors import LostLeaseError, UnavailableError
from registry.models import Engine, Pin
from registry.services import site
from runner.messages import (
    Declined,
    Failed,
    FilesFinding,
    NodeLimitFinding,
)
from runner.models import Worker
from runner.services import workers
from runner.sources import TurnedAwayError, http
from tests.runner.conftest import settle
from tests.runner.test_sources import WHITE_WINS
from tests.support import TESTER, expire_leases

PAGE = {"headers": {"Content-Type": "text/html"}, "content": b"<h1>Oops</h1>"}


def lose_response(_response):
    """Raise the error of a response that never arrives. This is a fault for `site_in_process`."""
    raise httpx.ReadError("reset")


def html_page(status):
    """Return a fault for `site_in_process` that replaces a response with an HTML page."""
    return lambda _response: httpx.Response(status, **PAGE)


@pytest.fixture
def connect(trio, site_in_process, monkeypatch):
    """Queue two games. Return a function that signs on an HTTP worker and returns its source."""
    monkeypatch.setattr(http.HttpSource, "retry_seconds", 0)
    trio("pool", "update", "default", "--game", "chess", "--no-book")
    trio("run", "--games", 2, "--batch-size", 2, "--engine", "a", "--detach")

    def connect(name="far:1"):
        source = http.HttpSource(workers.WorkerConfig(name, 1, url="http://testserver"), bool)
        source.sign_on()
        return source

    return connect


@pytest.mark.parametrize("fault", [lose_response, html_page(502), html_page(403), html_page(200)])
def test_a_reply_that_is_lost_or_replaced_costs_nothing(connect, site_in_process, fault):
    source = connect()
    site_in_process += [fault] * 2
    assert source.poll(insist=True).has_games
    site_in_process += [fault] * 2
    lease = source.claim()
    assert Match.objects.filter(status="running").get().pk == lease.games[0].match
    site_in_process += [fault] * 3
    settle(source, lease, WHITE_WINS)
    assert sorted(Match.objects.values_list("status", "failures")) == [
        ("reported", 0),
        ("scheduled", 0),
    ]


def test_a_report_that_alone_never_gets_through_is_given_up(connect, monkeypatch):
    source, call = connect(), site.call

    def no_reports(url, route, body):
        if route == "jobs/settle/":
            raise site.SiteDownError("It answers 500.")
        return call(url, route, body)

    monkeypatch.setattr(site, "call", no_reports)
    with pytest.raises(UnavailableError, match=r"did not get through\. It answers 500"):
        settle(source, source.claim(), WHITE_WINS)


def test_a_token_acts_only_for_its_own_workers_leases_and_engines(connect, settings):
    mine, neighbour = connect(), connect("far:2")
    lease = mine.claim()
    assert neighbour.renew(lease, [lease.games[0].match]) == []
    for ending in (None, WHITE_WINS, Declined("it has no GPU"), Failed("It is not even mine.")):
        settle(neighbour, lease, ending)
    assert Match.objects.filter(status="running", failures=0).count() == 1
    with pytest.raises(LostLeaseError, match="is not playing a"):
        neighbour.tell(NodeLimitFinding("a", honoured=False))
    with pytest.raises(LostLeaseError, match="is not playing a"):
        neighbour.tell(FilesFinding("a", {}))
    mine.tell(FilesFinding("a", {}))
    assert Pin.objects.get(engine="a").host == f"far@{socket.gethostname()}"

    workers.sign_on(workers.WorkerConfig("local:1", 1))
    with pytest.raises(TurnedAwayError, match="Another worker is called local:1"):
        connect("local:1")
    settings.ARENA_TOKEN = accounts.make_token("stranger", Role.CONTROLLER, actor=TESTER)
    for call in (mine.sign_on, mine.sign_off, mine.claim, lambda: settle(mine, lease, None)):
        with pytest.raises(TurnedAwayError):
            call()
    assert Match.objects.get(pk=lease.games[0].match).status == "running"
    assert Engine.objects.get(pk="a").honours_nodes is None


def test_another_release_gets_no_games_but_delivers_the_one_it_has(connect, monkeypatch):
    source = connect()
    lease, call = source.claim(), site.call

    def older(url, route, body):
        return call(url, route, body | ({"version": "0.0.9"} if "version" in body else {}))

    monkeypatch.setattr(site, "call", older)
    for asked in (source.sign_on, source.heartbeat, source.claim):
        with pytest.raises(TurnedAwayError, match=r"is Engine Arena 0\.0\.9.*Install the site's"):
            asked()
    settle(source, lease, WHITE_WINS)
    assert Match.objects.valid().count() == 1


@pytest.mark.parametrize("route", ["sign-on", "claim", "greetings", "report"])
def test_a_worker_with_the_calls_of_an_earlier_release_is_told_to_upgrade(connect, route):
    connect()
    body = {"worker": "far:1", "version": "0.3.0 (jobs of version 1)"}
    with pytest.raises(site.RefusalError, match="Install the site's release"):
        site.call("http://testserver", f"jobs/{route}/", body)


@pytest.mark.parametrize(
    "wrong",
    [
        {"result": "both"},
        {"termination": "boredom"},
        {"fault": "red"},
        {"record": 7},
        {"boards": [[0, 1, True]]},
        {"diagnostics": {"mood": "bad"}},
        {"diagnostics": {"overtime": {"white": {"seconds": 1}}}},
        {"time_factor": -1},
        {"time_factor": 10**400},
    ],
)
def test_a_malformed_report_is_refused_and_changes_nothing(connect, wrong):
    source = connect()
    lease = source.claim()
    with pytest.raises(site.RefusalError) as refusal:
        settle(source, lease, replace(WHITE_WINS, **wrong))
    assert (refusal.value.cause, Match.objects.get(pk=lease.games[0].match).status) == (
        "invalid",
        "running",
    )


def test_a_site_that_starts_prolongs_the_leases_that_could_not_be_renewed(connect):
    lease = connect().claim()
    Match.objects.update(lease_length=timedelta(days=1))
    expire_leases()
    lapsed = Match.objects.get(pk=lease.games[0].match).lease_until
    workers.allow_for_outage()
    gained = Match.objects.get(pk=lease.games[0].match).lease_until - lapsed
    assert lease.seconds < gained.total_seconds() < 3600


def test_a_worker_that_the_site_has_forgotten_signs_on_again(connect):
    source = connect()
    Worker.objects.all().delete()
    source.heartbeat()
    assert source.claim()


def test_a_pause_outlasts_a_restart_until_it_is_lifted(connect):
    connect().sign_off()
    Worker.objects.update(paused="It forfeits.", draining=True)
    restarted = connect("far:2")
    assert (restarted.heartbeat(), restarted.claim()) == ("It is paused: It forfeits.", None)
    workers.drain(Worker.objects.get(name="far:1"), undo=True, actor=TESTER)
    assert restarted.claim()


def test_only_the_environment_names_a_proxy(monkeypatch):
    """On macOS, `getproxies` and `proxy_bypass` ask the system, which kills a forked process."""
    for module in (urllib.request, httpx._utils):
        monkeypatch.setattr(module, "getproxies", pytest.fail)
    monkeypatch.setattr(urllib.request, "proxy_bypass", pytest.fail)
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:9")
    monkeypatch.setenv("no_proxy", "near.test")
    pools = [
        site._client(f"http://{host}.test", "t", 0)._transport._pool for host in ("near", "far")
    ]
    assert [type(pool).__name__ for pool in pools] == ["ConnectionPool", "HTTPProxy"]


def test_a_proxy_needs_no_scheme(monkeypatch):
    monkeypatch.setenv("http_proxy", "127.0.0.1:3128")
    monkeypatch.setenv("no_proxy", "")
    proxy = site._client("http://bare.test", "t", 0)._transport._pool._proxy_url
    assert bytes(proxy) == b"http://127.0.0.1:3128/"


@pytest.mark.parametrize("proxy", ["ftp://me:s3cr3t@127.0.0.1", "127.0.0.1:port", "http://"])
def test_a_proxy_that_cannot_be_used_is_named_without_its_password(monkeypatch, proxy):
    monkeypatch.setenv("http_proxy", proxy)
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(UnavailableError, match="http_proxy") as refusal:
        site._client("http://odd.test", "t", 0)
    assert "s3cr3t" not in str(refusal.value)
