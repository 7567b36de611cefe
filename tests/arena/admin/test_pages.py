import pytest
from django.contrib.auth.models import User
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext

from arena.admin import boards, links
from arena.admin_site import NAVIGATION
from arena.roles import Role, grant
from matches.models import Batch, Gate, Match, Run
from registry.models import Book, Engine, Event, Pool
from runner.models import Worker
from runner.services import workers
from tests.matches.play import finish, take

LISTS = [
    "/admin/",
    "/admin/auth/user/",
    *(f"/admin/{p.replace('_', '/')}/" for p in NAVIGATION.values()),
]
HOSTILE = "<script>alert(1)</script>"


def populate(arena, n, text="plain"):
    """One more of everything, named `text` wherever users or engines choose the words."""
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
    trouble = {
        "diagnostics": {"stderr": [text]},
        "log": text,
        "metrics": f"color,engine_score\nwhite,{text}",
    }
    while match := take():
        finish(match, a, record=pgn, reason=text, termination=text, **trouble)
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


def test_no_lists_query_count_grows_with_its_rows(arena, browser):
    client = browser("root")

    def counts():
        found = {}
        for address in LISTS[1:]:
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


def test_hostile_names_and_engine_output_are_shown_as_text_on_every_page(arena, browser):
    populate(arena, 0, HOSTILE)
    client = browser("root")
    models = (Engine, Pool, Book, Run, Gate, Batch, Match, Event, Worker)
    pages = [links.page_of(row) for model in models for row in model.objects.all()]
    clone = links.page_of(Engine.objects.first()).replace("change/", "actions/clone/")
    texts = [client.get(address) for address in [*LISTS, *pages, clone]]
    assert {page.status_code for page in texts} == {200}
    assert not [page.request["PATH_INFO"] for page in texts if HOSTILE in page.text]
    assert sum("&lt;script&gt;" in page.text for page in texts) > 15


def test_a_crosstable_cell_leads_to_that_pairs_games(pool, browser):
    for match in pool.schedule(6):
        pool.win(match, "draw")
    client = browser("viewer")
    _, cells = client.get(links.page_of(Pool.objects.get())).context["crosstable"][0]
    shown = client.get(cells[1]["url"]).context["cl"].result_list
    assert [{match.white_id, match.black_id} for match in shown] == [{"a", "b"}] * 2


def test_the_dashboard_names_what_needs_attention(pool, browser, tmp_path):
    (tmp_path / "net").write_text("one")
    pool("register", "n", "--command", "n", "--artifact", "net")
    pool("run", "--games", 9, "--engine", "a", "--unrated", "--detach")
    for _ in range(3):
        match = take()
        finish(match, "draw", fault="white" if match.white_id == "a" else "black")
    (tmp_path / "net").write_text("two")
    page = browser("viewer").get("/admin/").text
    for sentence in (
        "a was at fault in 3",
        "net of n has changed",
        "no worker serves pool default",
    ):
        assert sentence in page


def test_5d_boards_are_laid_out_by_timeline_and_turn():
    grid = boards.multiverse([[0, 1, False, "a"], [0, 1, True, "b"], [-1, 1, True, "c"]])
    assert grid == {
        "turns": ["T1 White", "T1 Black"],
        "timelines": [(-1, [None, "c"]), (0, ["a", "b"])],
    }


def test_repeated_wrong_passwords_lock_the_login(db, client, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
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
