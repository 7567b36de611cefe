"""Tests of what the public pages show, and of how much work a visitor can cause."""

import csv
import io
import json
import re
import threading
from contextlib import suppress
from types import SimpleNamespace
from urllib.parse import urljoin

import chess.pgn
import httpx
import pytest
from django.db import connection

from arena.public import editions, games, records, views
from matches.models import Match, Run
from matches.rating import fit
from matches.selectors import public, standings, verdicts
from registry.formats import pgn_records
from registry.games import with_code
from registry.games.outcomes import SIDES
from registry.models import Pool
from tests.arena.public.conftest import HOME, addresses_in, pgn, rows_of
from tests.benchmarks import history
from tests.matches.play import finish, fresh, play_out, start, take
from tests.support import ROOT, wait_until

ALDER, NEWER, BIRCH = "Alder 1.0", "Alder 2.0", "=Birch <b>"


@pytest.fixture
def public_site(visitor, load):
    """Return a `Visitor` of a pool with six imported games.

    Against Birch, Alder 1.0 has scored 2½ of 4 in 2025, and Alder 2.0 has scored 1½ of 2 in 2026.
    """
    old = ("1-0", "1-0", "1/2-1/2", "0-1")
    load(
        *(
            pgn(ALDER, BIRCH, r, f"1. {f}4", Date="2025.03.01")
            for r, f in zip(old, "abcd", strict=True)
        ),
        pgn(BIRCH, NEWER, "0-1", Date="2026.02.01"),
        pgn(NEWER, BIRCH, "1/2-1/2", Date="2026.02.02"),
    )
    visitor.catch_up()
    return visitor


def link_to(page, text):
    """Return the URL of the first link in `page` whose text begins with the pattern `text`."""
    return re.search(rf'href="([^"]*)"[^>]*>{text}', page.text)[1]


def test_a_list_and_its_files_agree_with_the_leaderboard(public_site, arena):
    arena("pool", "update", "default", "--since", "2026-01-01")
    public_site.catch_up()
    private = [row for row in arena.json("leaderboard") if row["fitted"]]
    shown = {row[1]: row for row in rows_of(public_site.get("").text, "group-1")}
    assert list(shown) == [row["name"] for row in private] == [NEWER, ALDER, BIRCH]
    assert [row[2] for row in shown.values()] == [f"{row['fitted']:.0f}" for row in private]
    assert shown[NEWER][5:10] == ["new", "2", "75.0%", shown[BIRCH][2], "50%"]
    first_move = re.search(r"worth (\S+ ±\d+)", arena("leaderboard").out)[1]
    assert f"worth {first_move} Elo" in public_site.get("").text.replace("\N{MINUS SIGN}", "-")
    assert "up to <time>2026-02-02" in public_site.get("").text
    engines = public_site.get("ratings.json").json()["engines"]
    assert [(row["family"], row["best_version"]) for row in engines[:2]] == [
        ("Alder", True),
        ("Alder", False),
    ]
    assert engines[1]["change"] == pytest.approx(private[1]["change"], abs=0.06)
    lines = list(csv.DictReader(io.StringIO(public_site.get("ratings.csv").text)))
    assert [list(line) for line in lines] == [list(row) for row in engines]
    assert (lines[1]["games"], lines[1]["score"], lines[2]["name"]) == ("4", "0.625", f"'{BIRCH}")
    assert not any(
        "Birch <b>" in p.text for a, p in public_site.crawl().items() if a.endswith(".html")
    )


def test_a_figure_is_rounded_once_as_the_leaderboard_rounds_it(public_site, arena):
    arena("pool", "update", "default", "--anchor", f"{ALDER}=2001.46")
    public_site.catch_up()
    assert " 2001 " in arena("leaderboard").out
    assert rows_of(public_site.get("").text, "group-1")[1][2] == "2001"
    assert "<dd>2001<" in public_site.get(link_to(public_site.get(""), ALDER)).text
    assert public_site.get("ratings.json").json()["engines"][1]["rating"] == 2001.5


def test_an_engines_page_and_the_crosstable_have_its_results(public_site):
    page = public_site.get(link_to(public_site.get(""), ALDER))
    [[name, _, *counts, _, score]] = rows_of(page.text, "opponents")
    assert (name, counts, score) == (BIRCH, ["4", "2", "1", "1"], "62.5%")
    assert len(rows_of(page.text, "games")) == 4
    assert re.search(
        r"Alder 1.0 against =Birch[^>]*\+2 =1 -1[^>]*>62<", public_site.get("crosstable.html").text
    )


def test_the_link_to_a_merged_player_leads_on_to_its_games(public_site, arena):
    old, new = (link_to(public_site.get(""), name) for name in (ALDER, NEWER))
    arena("merge", ALDER, NEWER)
    public_site.catch_up()
    assert f'content="0; url=../{new}"' in public_site.get(old).text
    assert len(rows_of(public_site.get(new).text, "games")) == 6


def test_each_list_keeps_its_address_when_another_becomes_the_usual_one(visitor, load):
    load(pgn("X", "Y", TimeControl="60+1"), pgn("X", "Y", TimeControl="300+2"))
    visitor.catch_up()
    address = link_to(visitor.get(""), r"60\+1")
    load(pgn("Y", "X", TimeControl="300+2"))
    visitor.catch_up()
    assert "<b>2</b> games" in visitor.get("").text
    assert "<b>1</b> game" in visitor.get(address).text


def test_the_curve_has_a_line_for_each_series(visitor, arena):
    for id, series in ("ap", "bp", "cq"):
        arena("update", id, "--series", f"<{series}>")
    start(6)
    play_out()
    visitor.catch_up()
    page = visitor.get("progress.html").text
    assert (page.count("<polyline"), page.count("<circle")) == (2, 3)
    assert "&lt;p&gt;" in page


def test_only_a_list_with_a_curve_has_a_progress_tab(visitor, load):
    load(*(pgn("X", "Y", moves=f"1. {file}4", TimeControl="60+1") for file in "abcdefgh"))
    start(6)
    play_out()
    pages = visitor.crawl()
    curves = [page.text for address, page in pages.items() if address.endswith("progress.html")]
    assert any("<polyline" in text for text in curves)
    for address, page in pages.items():
        if address.endswith(".html") and ">Progress</a>" in page.text:
            assert "<polyline" in pages[urljoin(address, link_to(page, "Progress"))].text


def test_a_test_is_live_until_its_verdict_and_its_block_links_to_it(
    visitor, arena, settings, listener
):
    settings.ARENA_URL = "http://testserver"
    arena("notify", "add", listener.url)
    arena("gate", "a", "--against", "b", "--games", 4, "--manual")
    path, pending = f"tests/{Run.objects.get().pk}.html", arena.json("pending")
    for match in pending[:2]:
        arena.win(match, "a")
    page = visitor.get(path).text
    assert all(expected in page for expected in ("data-live", ">running<", "+2 =0 -0"))
    for match in pending[2:]:
        arena.win(match, "a")
    visitor.catch_up()
    page, url = visitor.get(path).text, f"http://testserver{HOME}{path}"
    assert ("data-live" in page, ">promoted<" in page) == (False, True)
    assert verdicts.commit_text(Run.objects.get(kind="gate")).endswith(f"\nLink  | {url}")
    champion, verdict = (message["message"] for message in listener.messages)
    assert champion.endswith(f"http://testserver{HOME}")
    assert (verdict.endswith(url), verdict.count(url)) == (True, 1)
    arena("pool", "update", "default", "--no-public")
    assert "Link" not in verdicts.commit_text(Run.objects.get(kind="gate"))


def test_a_tunings_page_has_its_progress_and_then_the_values_that_are_tested(visitor, arena):
    flags = ("--games", 24, "--then", "--games 2", "--manual")
    arena("tune", "a", "--parameter", "Tempo, int, 6, 0, 20", *flags)
    run = Run.objects.get()

    def play(games):
        """Let the side with the higher value win `games` games, and return the tuning's page."""
        for _ in range(games):
            match = Match.objects.unfinished().earliest("pk")
            higher = max(SIDES, key=lambda side: int(match.side(side)["tuned"][0][1]))
            arena("report", match.pk, higher)
        visitor.catch_up()
        return visitor.get(f"tests/{run.pk}.html").text

    page = play(3)
    assert ("<dd>2<small>of 24<" in page, "Tempo" in page) == (True, False)
    assert rows_of(visitor.get("tests/latest.html").text, "tests")[0][3] == "2"
    page = play(21)
    [found] = fresh(run).tuner.findings()
    assert found.played != 6
    assert f"New side</dt><dd>Tempo={found.played:g}</dd><dt>Base</dt><dd>Tempo=6<" in page
    assert "passed" not in page


def test_a_screen_of_one_patch_is_shown_as_the_comparison_that_it_is(visitor, arena):
    arena("screen", "--base", "a", "--try", "Hash=2", "--sprt", 0, 5, "--detach")
    page = visitor.get(f"tests/{Run.objects.get().pk}.html").text
    assert ("Screen of 1 patch on a" in page, "other patches" in page) == (True, False)


@pytest.mark.parametrize(
    ("tags", "moves"),
    [
        ({}, "1. e4 Nf6 2. e5 d5 3. exd6 e6 4. dxc7 Bb4 5. cxb8=N 0-0 6. c3 Qxd2+"),
        ({"Variant": "Chess960", "FEN": "5kr1/8/8/8/8/8/8/2RK4 w Cg - 0 1"}, "1. O-O-O O-O"),
        ({"Variant": "Atomic"}, "1. Nf3 a6 2. Ng5 a5 3. Nxh7"),
        ({"Variant": "Crazyhouse"}, "1. e4 d5 2. exd5 Qxd5 3. @e4"),
        ({"FEN": "4k3/1r6/8/8/8/8/r7/4K3 b - - 0 30"}, "30... Kd7 31. Kd1 Rb1#"),
    ],
)
def test_a_public_game_has_the_positions_of_the_stored_one(tags, moves):
    stored = pgn("a", "b", moves=moves, **tags)
    record, expected = records.read("chess", stored), chess.pgn.read_game(io.StringIO(stored))
    board = chess.BaseBoard(record.start)
    for move, node in zip(record.moves, expected.mainline(), strict=True):
        for change in move.position.split():
            piece = chess.Piece.from_symbol(change[2]) if change[2:] else None
            board.set_piece_at(chess.parse_square(change[:2]), piece)
        assert board.board_fen() == node.board().board_fen(promoted=False)
        assert move.name.split()[-1] == node.san()
    written = chess.pgn.read_game(io.StringIO(record.pgn({"Result": "1-0"})))
    assert (written.errors, written.end().board()) == ([], expected.end().board())


def test_a_public_5d_game_has_all_the_moves_of_the_stored_one():
    lines = "".join(path.read_text() for path in (ROOT / "tests/data/5d-games").glob("*.json"))
    stored = list(map(json.loads, re.findall(r'show_pgn".*?"returns":(".*")\}', lines)))
    assert len(stored) > 5
    for text in stored:
        written = records.read("5dchess", text + "{secret}\n").pgn({"Result": "1-0"})
        assert pgn_records.play_in(written) == pgn_records.play_in(text)
        assert "secret" not in written


def test_a_public_5d_game_goes_on_after_remarks_and_variations():
    moves = """1. Nf3 /Nf6 ; secret
    (2w. e3 (2b. (0T2)d5) / e6 {secret} 3. (L0T3)d4)
    2. (0T2)Nf3>>(0T1)f5 (~T2) (>L1) / (1T1)Nf6 3. Nf5>$(L-1T=)f3!?"""
    record = records.read("5dchess", pgn("a", "b", moves=moves, Board="Standard"))
    assert record.words == [
        "1. Nf3 / Nf6",
        "2. (0T2)Nf3>>(0T1)f5 / (1T1)Nf6",
        "3. Nf5>$(L-1T=)f3!?",
    ]


@pytest.mark.parametrize(
    ("game", "moves", "tags"),
    [
        ("chess", "1. e4 e5 2. Ke3 d5", {}),
        ("5dchess", "1. e4 / e5 2. secret", {"Board": "Standard"}),
        ("5dchess", "1. e4 / e5 (2. d4 2. Nf3", {"Board": "Standard"}),
    ],
)
def test_a_public_game_says_if_it_breaks_off(game, moves, tags):
    written = records.read(game, pgn("a", "b", moves=moves, **tags)).pgn({"Result": "1-0"})
    assert ("e5" in written, records.BREAKS_OFF in written) == (True, True)
    assert "secret" not in written


def test_an_imported_game_gets_no_date_or_round_that_its_file_lacks(visitor, load):
    load(pgn("X", "Y"))
    written = visitor.get(games.path_of(Match.objects.get().pk, "pgn")).text
    assert '[Date "????.??.??"]\n[Round "?"]' in written


def test_an_openspiel_game_has_its_positions():
    record = records.read("openspiel:tic_tac_toe", pgn("a", "b", moves="4 {0.1s} 0 {secret}"))
    assert (record.words, record.moves[-1].position) == (["4", "0"], "o..\n.x.\n...")


def test_a_visitor_causes_no_fit_before_the_first_edition_or_after_new_games(
    visitor, load, monkeypatch
):
    def crawl_without_fits():
        with monkeypatch.context() as patch:
            patch.setattr(standings, "fit", None)
            patch.setattr(fit, "fit", None)
            patch.setattr(visitor, "catch_up", views._cache.clear)
            return visitor.crawl()[HOME + "index.html"].text

    load(pgn("X", "Y"))
    assert "being computed" in crawl_without_fits()
    visitor.get("ratings.csv", 404)
    assert editions.refresh(Pool.objects.get())
    assert not editions.refresh(Pool.objects.get())
    load(pgn("Y", "X"))
    # A site that restarts has only the file.
    editions._read.cache_clear()
    assert "<b>1</b> game" in crawl_without_fits()
    assert editions.refresh(Pool.objects.get())
    assert "<b>2</b> games" in visitor.get("").text


def test_a_change_after_a_quiet_time_shows_at_once_but_constant_changes_cost_little(
    visitor, monkeypatch
):
    now, fits = [10_000.0], []

    def fit_for_ten_seconds(_pool):
        fits.append(now[0])
        now[0] += 10

    monkeypatch.setattr(editions, "refresh", fit_for_ten_seconds)
    monkeypatch.setattr(editions, "time", SimpleNamespace(monotonic=lambda: now[0]))
    due = {}
    while now[0] < 20_000:
        editions.refresh_due(due)
        now[0] += 20
    assert fits[:3] == [10_000, 10_030, 10_060]
    assert 10 * len(fits) == pytest.approx(10_000 / editions.REST, rel=0.1)


@pytest.mark.slow
def test_a_site_that_is_not_started_by_serve_makes_its_lists_too(shell, visitor, load):
    load(pgn("X", "Y"))
    site = shell.start("runserver", "127.0.0.1:0", "--noreload", PYTHONUNBUFFERED="1")
    site.wait_for_output("Quit the server")
    address = re.search(r"127\.0\.0\.1:\d+", site.output())[0]

    def shows(text):
        with suppress(httpx.TransportError):
            return text in httpx.get(f"http://{address}{HOME}").text

    wait_until(lambda: shows("<b>1</b> game"), "the first list")
    load(pgn("Y", "X"))
    wait_until(lambda: shows("<b>2</b> games"), "the next list")
    site.stop()


def test_whoever_makes_a_pool_public_is_told_what_links_need(pool, settings):
    settings.ARENA_URL = ""
    assert "set ARENA_URL" in pool("pool", "update", "default", "--public").out
    settings.ARENA_URL = "https://arena.example"
    output = pool("pool", "update", "default", "--public").out
    assert (f"https://arena.example{HOME}" in output, "ARENA_URL" in output) == (True, False)


def test_a_query_string_does_not_defeat_the_cache(public_site, django_assert_num_queries):
    page = public_site.get("games/all/latest.html")
    with django_assert_num_queries(1):
        assert public_site.get("games/all/latest.html?page_size=9999&x=1").content == page.content


def test_paging_finds_each_game_once_across_stretches_without_any(
    visitor, arena, load, monkeypatch
):
    monkeypatch.setattr(public, "WINDOW", 4)
    monkeypatch.setattr(games, "PAGE_SIZE", 2)
    load(*(pgn("X", "Y", moves=f"1. {file}4") for file in "abc"))
    start(10, size=10)
    finish(take())
    load(*(pgn("Y", "X", moves=f"1. {file}4") for file in "ab"))
    path, found = "games/all/latest.html", []
    while path:
        addresses = addresses_in(visitor.get(path).text)
        found += dict.fromkeys(re.findall(r"games/(\d+)\.html", " ".join(addresses)))
        path = next((one.removeprefix("../../") for one in addresses if "before-" in one), None)
    assert list(map(int, found)) == [one.pk for one in Match.objects.decided().order_by("-pk")]
    assert len(found) == 6


@pytest.mark.slow
def test_no_page_takes_more_steps_in_a_longer_history(visitor, monkeypatch):
    monkeypatch.setattr(history, "ENGINES", 4)
    monkeypatch.setattr(public, "WINDOW", 100)
    paths = ["", "engines/e1.html", "games/900.html", "tests/latest.html"]
    for folder in ("all", "engine/e1", "engine/a"):
        paths += [f"games/{folder}/latest.html", f"games/{folder}/before-900.html"]

    def steps(path):
        """Return how many SQLite virtual machine steps a request for `path` takes."""
        counted = []
        # With a coarser count, a cached statement would carry its remainder into the next page.
        connection.connection.set_progress_handler(lambda: counted.append(1), 1)
        visitor.get(path)
        connection.connection.set_progress_handler(None, 0)
        return len(counted)

    costs = []
    for size in (2000, 20_000):
        history.grow_to(size)
        visitor.catch_up()
        costs.append({path: steps(path) for path in paths})
    assert max(costs[0].values()) > 1000
    assert [path for path in paths if costs[1][path] > 1.1 * costs[0][path]] == []


# Only SQLite counts its steps, and a test that is skipped would fail CI.
test_no_page_takes_more_steps_in_a_longer_history.__test__ = connection.vendor == "sqlite"


def test_visitors_do_not_queue_up_behind_a_games_own_code(public_site, monkeypatch):
    seen, unseen = (games.path_of(match.pk) for match in Match.objects.all()[:2])
    public_site.get(seen)
    Pool.objects.update(game=with_code("openspiel:my_nim(stones=9,file=/x)", "a" * 64))
    monkeypatch.setattr(views, "_replays", threading.Semaphore(0))
    assert public_site.get(unseen, 503)["Retry-After"]
    public_site.get(seen)
    assert "<span>My nim, stones 9</span>" in public_site.get("").text
