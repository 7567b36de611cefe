"""Tests of finding engines, their games and their actions on the site."""

import pytest

from arena.admin import links
from arena.admin.engines import EngineAdmin
from matches.models import Match, Run
from registry.models import Engine, Pool
from tests.arena.admin.pages import links_in, text_of


def test_the_engine_filter_takes_part_of_an_id_or_name(arena, browser):
    arena("pool", "create", "default", "--game", "chess", "--no-book")
    for id, name in (("sf", "Stockfish"), ("sf-new", "Stockfish dev"), ("toga", "Toga II")):
        arena("register", id, "--command", f"./{id}", "--name", name)
    arena.schedule(3, "--unrated")
    both, old, new = (
        Match.objects.involving(one).involving(other).get()
        for one, other in (("sf", "sf-new"), ("sf", "toga"), ("sf-new", "toga"))
    )
    for match, winner in ((old, "sf"), (new, "toga")):
        arena("report", match.pk, "white" if match.white_id == winner else "black")
    Match.objects.filter(pk=new.pk).update(fault="white" if new.black_id == "toga" else "black")
    client = browser("viewer")
    expected = {
        "engine=NEW": {both, new},
        "engine=sf": {both, old},
        "engine=stock": {both, old, new},
        "engine=stock&opponent=II": {old, new},
        "engine=stock&opponent=fish": {both},
        "opponent=tog": {old, new},
        "engine=stock&result=win": {old},
        "engine=stock&result=loss": {new},
        "engine=dev&mark=forfeit": {new},
        "engine=tog&mark=forfeit": set(),
        "engine=nobody": set(),
        "engine=nobody&mark=forfeit": set(),
        "engine=%25": set(),
    }
    pages = {query: client.get(f"{links.listing('match')}?{query}") for query in expected}
    assert {query: set(page.context["cl"].result_list) for query, page in pages.items()} == expected


def test_rate_is_a_first_step_and_never_under_more(pool, browser):
    client = browser("maintainer")
    dashboard = client.get("/admin/")
    assert "“Rate”" in text_of(dashboard).partition("First steps")[2]
    assert client.get(links_in(dashboard)["Rate"]).status_code == 200
    for address in (links.page("engine", "a"), links.page_of(Pool.objects.get())):
        shown, more, _ = client.get(address).text.partition("<summary>More</summary>")
        assert more
        assert ">Rate</a>" in shown


def test_the_engine_list_has_the_leaderboards_order(pool, browser, monkeypatch):
    pool("register", "idle", "--command", "./idle")
    pool("disable", "idle")
    for match in pool.schedule(6):
        pool.win(match, max(match["white_id"], match["black_id"]))
    for id, elo in (("idle", 1900), ("a", 1800), ("b", 1700)):
        Engine.objects.filter(pk=id).update(rating=elo)
    pool("pool", "create", "early", "--game", "chess", "--no-book")
    pool("register", "x", "--command", "./x", "--pool", "early")
    client = browser("viewer")

    def listed(**query):
        page = client.get(links.listing("engine", **query))
        return [engine.pk for engine in page.context["cl"].result_list]

    leaderboard = [row["id"] for row in pool.json("leaderboard", "--pool", "default")]
    assert leaderboard == ["c", "b", "a", "idle"]
    assert listed() == [*leaderboard, "x"]
    assert listed(o="-4")[:3] == ["idle", "a", "b"]
    monkeypatch.setattr(EngineAdmin, "list_per_page", 2)
    assert [listed(p=page) for page in (1, 2, 3)] == [["c", "b"], ["a", "idle"], ["x"]]


@pytest.mark.parametrize("command", ["rate --games 200", "tournament a b c --rounds 20"])
def test_disabling_names_the_runs_that_go_on_without_the_engine(pool, show, command):
    pool(*command.split(), "--detach")
    text = text_of(show(Engine.objects.get(pk="c"), "disable"))
    assert f"run {Run.objects.get().pk} will go on, but" in text
    assert "no run or test depends on it" not in text
