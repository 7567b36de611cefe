"""Tests of the `publish` command, which writes the public pages as static files."""

from pathlib import Path
from urllib.parse import urljoin

import pytest

from arena.public import folder, games, publishing, records
from arena.public.page import slug
from tests.arena.public.conftest import HOME, addresses_in, pgn, rows_of
from tests.matches.play import play_out, start

SITE = Path("site")
ODD_IDS = ("Net", "net", "NET", "..\\up", "a/b", "a-b", "a.b", "网络", "模型", "con", "x" * 200)


def state():
    """Return the inode and the modification time of each published file, to detect rewrites."""
    files = (path for path in SITE.rglob("*") if path.is_file())
    return {str(p.relative_to(SITE)): (p.stat().st_ino, p.stat().st_mtime_ns) for p in files}


@pytest.fixture
def published(pool, load):
    """Import four games, publish them to `SITE`, and return `pool`."""
    load(*(pgn("X 1", "Y", moves=f"1. {file}4") for file in "abc"), pgn("X 2", "Y", "0-1"))
    pool("publish", SITE)
    return pool


def test_the_files_are_the_sites_pages_and_every_link_leads_to_one(visitor, arena):
    for id in ODD_IDS:
        arena("register", id, "--command", "./x")
    start(14, size=14)
    play_out("white")
    arena("gate", "a", "--against", "b", "--games", 2, "--detach")
    play_out("b")
    pages = {a.removeprefix(HOME).partition("?")[0]: p.text for a, p in visitor.crawl().items()}
    arena("pool", "update", "default", "--no-public")
    arena("publish", SITE)
    assert state().keys() - {folder.MANIFEST} == pages.keys()
    assert len({path.lower() for path in pages if path.startswith("engines/")}) == 14
    for path, text in pages.items():
        assert (SITE / path).read_bytes().decode() == text.replace(" data-live>", ">")
        for address in addresses_in(text) if path.endswith(".html") else ():
            target = urljoin(f"file:///any/folder/{path}", address).partition("?")[0]
            assert target.removeprefix("file:///any/folder/") in pages


def test_an_engines_file_name_never_changes():
    assert [slug("net-7"), slug("abc"), slug("Abc"), slug("Ab/c")] == [
        "net-7",
        "abc",
        "abc--06d90109c8",
        "ab-c--e2480dd216",
    ]


def test_only_what_has_changed_is_written_again(published, load, monkeypatch):
    before = state()
    with monkeypatch.context() as patch:
        patch.setattr(records, "read", None)
        assert "0 files written" in published("publish", SITE).out
    assert state() == before
    (SITE / "ratings.csv").unlink()
    (damaged := next(SITE.glob("games/*.pgn"))).write_text("")
    load(pgn("Z", "Y"))
    published("publish", SITE)
    changed = {path for path, now in state().items() if before.get(path) != now}
    assert {"index.html", "ratings.csv"} <= changed
    assert "[White" in damaged.read_text()
    assert len([path for path in changed if path.endswith(".pgn")]) == 2
    assert not any(path.startswith("assets/") for path in changed)


def test_pages_that_have_gone_are_removed_and_the_owners_files_stay(published):
    own = [SITE / "CNAME", SITE / "games/99999.html", SITE / "engines/notes.txt", Path("outside")]
    own.append(next(SITE.glob("games/*.pgn")))
    for path in own:
        path.write_text("mine")
    with (SITE / folder.MANIFEST).open("a") as manifest:
        print("../outside", folder._digest(b"mine"), "-", file=manifest)
    published("abort", "run", published.json("runs")[0]["id"], "--reason", "wrong")
    published("publish", SITE)
    assert [path.read_text() for path in own] == ["mine"] * 5
    assert {path.name for path in SITE.glob("[ge]*/*.*")} == {
        p.name for p in (own[1], own[2], own[4])
    }


def test_an_owners_file_in_the_way_is_not_replaced(pool):
    SITE.mkdir()
    (SITE / "index.html").write_text("mine")
    assert "index.html is in the way" in pool.refused("publish", SITE)
    assert (SITE / "index.html").read_text() == "mine"
    assert "is a file" in pool.refused("publish", SITE / "index.html")


def test_a_run_that_broke_off_is_finished_by_the_next(published, load, monkeypatch):
    load(pgn("Z", "Y"))
    with monkeypatch.context() as patch:
        patch.setattr(records, "read", lambda *_: Path("missing").read_text())
        published.refused("publish", SITE)
    load(pgn("Z", "X 1"))
    published("publish", SITE)
    assert "<b>6</b> games" in (SITE / "index.html").read_text()


def test_two_runs_do_not_write_into_one_folder(pool):
    with folder.opened(SITE):
        assert "Another `publish`" in pool.refused("publish", SITE)


def test_flags_choose_the_rows_and_how_many_games_get_pages(published):
    few = Path("few")
    done = published("publish", few, "--games", 1, "--best-version")
    assert "3 older games have no page" in done.out
    assert [row[1] for row in rows_of((few / "index.html").read_text(), "group-1")] == ["X 1", "Y"]
    pages = {id: (few / f"engines/{slug(id)}.html").read_text() for id in ("X-2", "Y")}
    assert [row[0] for row in rows_of(pages["X-2"], "opponents")] == ["Y"]
    assert [row[0] for row in rows_of(pages["Y"], "opponents")] == ["X 1", "X 2"]
    assert len(rows_of((few / "games/all/latest.html").read_text(), "games")) == 1
    assert len(list(few.glob("games/*.pgn"))) == 1
    published("publish", few, "--games", "all")
    assert len(list(few.glob("games/*.pgn"))) == 4


@pytest.mark.parametrize("flags", [(), ("--games", 0), ("--games", 1, "--family", "Z")])
def test_a_published_page_stays_while_its_game_or_engine_does(published, load, monkeypatch, flags):
    before = state().keys()
    monkeypatch.setattr(publishing, "GAMES", 1)
    load(pgn("Z", "W"), pgn("W", "Z"))
    published("publish", SITE, *flags)
    assert before <= state().keys()
    assert len(list(SITE.glob("games/*.pgn"))) == 4 + (flags[1] if flags else 2)


def test_a_new_game_changes_only_the_first_page_of_a_list_of_games(pool, load, monkeypatch):
    monkeypatch.setattr(games, "PAGE_SIZE", 2)
    load(*(pgn("X", "Y", moves=f"1. {file}4") for file in "abcde"))
    pool("publish", SITE)
    for file in "abc":
        older = {path: now for path, now in state().items() if "all/before-" in path}
        load(pgn("X", "Y", moves=f"1. {file}3"))
        pool("publish", SITE)
        assert older
        assert older.items() <= state().items()
    listed = [rows_of(path.read_text(), "games") for path in SITE.glob("games/all/*")]
    assert sorted(int(row[0]) for rows in listed for row in rows) == sorted(
        int(path.stem) for path in SITE.glob("games/*.pgn")
    )


def test_with_several_pools_it_does_not_guess_which_is_meant(pool):
    pool("pool", "create", "other")
    pool("register", "z", "--command", "./z", "--pool", "other")
    assert "default, other" in pool.refused("publish", SITE)
