"""Tests that concern all pages of the site: access, escaping, query counts and bad input."""

import gzip
import re
from dataclasses import replace

import pytest
from django.contrib.auth.models import User
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext

from arena.admin import boards, links
from arena.services.roles import Role, grant
from arena.web import chart_script
from arena.web.admin_site import NAVIGATION
from matches.models import Batch, Match, Run
from matches.selectors import standings
from registry.models import Book, Engine, Event, Pool
from runner.models import Worker
from runner.services import workers
from tests.arena.admin.pages import text_of
from tests.matches.play import finish, take

LISTS = [
    "/admin/",
    *(f"/admin/{p.replace('_', '/')}/" for group in NAVIGATION.values() for p in group.values()),
]
HOSTILE = "<script>alert(1)</script>"


def populate(arena, n, text="plain"):
    """Add pool number `n`, with engines, a user, a worker, a gate, a batch and a paused run.

    `text` goes into the names, notes and output that users or engines can choose.
    """
    a, b = (f"{text}{n}{side}" for side in "ab")
    arena(
        "pool", "create", f"p{n}", "--game", "chess", "-m", f"1. {'abcdefgh'[n]}4", "--event", text
    )
    arena(
        "register",
        a,
        "--command",
        text,
        "--name",
        text,
        "--pool",
        f"p{n}",
        "--option",
        f"{text}={text}",
    )
    arena("clone", a, b)
    arena("token", f"user{n}", "--role", "viewer")
    workers.sign_on(workers.WorkerConfig(f"{text}{n}", 1))
    arena("gate", a, "--against", b, "--games", 2, "--detach")
    pgn = f'[White "{text}"]\n\n1. e4 {{{text}}} *'
    failure = {
        "diagnostics": {"stderr": [text]},
        "log": text,
        "metrics": f"color,engine_score\nwhite,{text}",
    }
    while match := take():
        finish(match, a, record=pgn, reason=text, termination=text, **failure)
    arena.win(arena.schedule(2, "--engine", a, "--note", text)[0], a, "--summary", text)
    arena("run", "--games", 2, "--engine", a, "--unrated", "--detach")
    arena("pause", Run.objects.first().pk, "--reason", text)


def test_an_empty_site_says_what_to_do_first(arena, browser):
    client = browser("root")
    assert client.get("/").url == "/admin/"
    assert "Register two engines" in client.get("/admin/").text
    assert "Register two engines" in client.get("/admin/registry/engine/").text


@pytest.mark.parametrize("address", [*LISTS, "/admin/matches/match/1/pgn/", "/api/v1/docs/"])
def test_nothing_is_readable_without_a_role(db, client, browser, address):
    for visitor in (client, browser("nobody")):
        assert "/login/" in visitor.get(address).url


@pytest.mark.slow
def test_no_lists_query_count_grows_with_its_rows(arena, browser):
    client = browser("root")

    def counts():
        found = {}
        for address in LISTS[1:]:
            # The first request after new games refits a pool's ratings, so it is not counted.
            client.get(address)
            with CaptureQueriesContext(connection) as queries:
                assert client.get(address).status_code == 200
            found[address] = len(queries)
        return found

    for n in range(2):
        populate(arena, n)
    few = counts()
    for n in range(2, 5):
        populate(arena, n)
    assert counts() == few


@pytest.mark.slow
def test_hostile_names_and_engine_output_are_shown_as_text_on_every_page(arena, browser):
    populate(arena, 0, HOSTILE)
    client = browser("root")
    models = (Engine, Pool, Book, Run, Batch, Match, Event, Worker)
    pages = [links.page_of(row) for model in models for row in model.objects.all()]
    clone = links.page_of(Engine.objects.first()).replace("change/", "actions/clone/")
    texts = [client.get(address) for address in [*LISTS, *pages, clone]]
    assert {page.status_code for page in texts} == {200}
    assert not [page.request["PATH_INFO"] for page in texts if HOSTILE in page.text]
    assert sum("&lt;script&gt;" in page.text for page in texts) > 15


def test_5d_boards_are_laid_out_by_timeline_and_turn():
    grid = boards.multiverse([[0, 1, False, "a"], [0, 1, True, "b"], [-1, 1, True, "c"]])
    assert grid == {
        "turns": ["T1 White", "T1 Black"],
        "timelines": [(-1, [None, "c"]), (0, ["a", "b"])],
    }


def test_repeated_wrong_passwords_lock_the_login(db, client):
    grant(User.objects.create_user("kim", password="right"), Role.VIEWER)

    def log_in(password):
        return client.post("/admin/login/", {"username": "kim", "password": password}).status_code

    assert log_in("right") == 302
    client.logout()
    assert [log_in("wrong") for _ in range(5)] == [200] * 4 + [429]
    assert log_in("right") == 429


def test_an_upload_past_the_users_limit_is_refused_unread(db, client):
    assert client.post("/admin/login/", CONTENT_LENGTH=str(2 * 1024**2)).status_code == 413


def test_health_follows_the_database(db, client, monkeypatch):
    assert client.get("/health/").json() == {"status": "ok"}

    def down():
        raise OperationalError

    with monkeypatch.context() as patch:
        patch.setattr(connection, "cursor", down)
        assert client.get("/health/").status_code == 503


@pytest.mark.parametrize("address", ["abc/actions/abort/", f"?run={10**30}"])
def test_a_nonsense_number_is_no_server_error(pool, browser, address):
    assert browser("root").get(f"/admin/matches/match/{address}").status_code in (200, 400)


def test_an_unreadable_record_still_has_its_page(pool, browser):
    pool("run", "--games", 1, "--detach")
    finish(match := take(), record="1. e4 $" + "9" * 5000, metrics="color\n" + "x" * 200_000)
    assert browser("viewer").get(links.page_of(match)).status_code == 200


@pytest.mark.slow
def test_no_page_or_form_names_a_flag(arena, browser):
    populate(arena, 0)
    arena("run", "--games", 2, "--engine", "plain0a", "--unrated", "--detach", "--tc", "8+0.08")
    for match in arena.json("pending"):
        if match["rated"]:
            arena.win(match, "draw")
    arena("run", "--games", 2, "--engine", "plain0a", "--detach", "--tc", "8+0.08")
    assert "--tc 8+0.08" in " ".join(Run.objects.first().notes)
    client, models = browser("root"), (Engine, Pool, Book, Run, Batch, Worker)
    pages = [client.get(links.page_of(row)) for model in models for row in model.objects.all()]
    # The pages of workers and presets may name flags, because a command starts a worker and a
    # preset consists of flags.
    pages += [client.get(address) for address in LISTS if not re.search("worker|preset", address)]
    forms = {button.url for page in pages for button in page.context.get("buttons", ())}
    texts = [text_of(page) for page in (*pages, *map(client.get, forms))]
    assert len(forms) > 30
    assert [found for text in texts for found in re.findall(r"\s--[a-z]\S*|`\S+", text)] == []
    assert any("takes 8+0.08 s as its search limit" in text for text in texts)


def test_the_chart_script_is_compressed_and_kept(client):
    packed = client.get(chart_script.address(), headers={"Accept-Encoding": "gzip, br"})
    plain = client.get(chart_script.address())
    assert gzip.decompress(packed.content) == plain.content
    assert len(packed.content) < len(plain.content) / 3
    assert {"immutable", "max-age=31536000"} <= set(packed["Cache-Control"].split(", "))
    assert "Accept-Encoding" in packed["Vary"]


def test_a_refresh_leaves_a_message_for_the_page_that_it_is_meant_for(pool, browser):
    client = browser("operator")
    client.post(
        "/admin/registry/engine/a/actions/edit/", {"apply": "", "name": "A", "max_parallel": 0}
    )
    assert "Updated a." not in client.get("/admin/", headers={"X-Refresh": "1"}).text
    assert "Updated a." in client.get("/admin/").text


@pytest.mark.parametrize(
    ("asked", "reached"),
    [("/admin/", "/admin/"), ("//elsewhere.example/", "/admin/registry/engine/a/change/")],
)
def test_an_action_returns_only_to_a_page_of_this_site(pool, browser, asked, reached):
    address = f"/admin/registry/engine/a/actions/disable/?next={asked}"
    assert browser("operator").post(address, {"apply": "", "reason": "x"}).url == reached


def test_a_fit_that_is_being_updated_is_shown_as_that_and_not_kept(pool, browser, monkeypatch):
    pool("run", "--games", 1, "--detach")
    finish(take(), "white")
    client, fit = browser("viewer"), standings.fit
    pages = [links.page_of(model.objects.first()) for model in (Engine, Pool, Run)]
    pages += ["/admin/", links.listing("engine")]
    with monkeypatch.context() as patch:
        patch.setattr(standings, "fit", lambda *given: replace(fit(*given), updating=True))
        assert all("being updated" in client.get(page).text for page in pages)
    assert not any("being updated" in client.get(page).text for page in pages)
