"""Tests of the figures on the site's pages. A count that is a link must open that many games."""

import re
from html import unescape

import pytest

from arena.admin import links
from arena.templatetags.arena import interval
from arena.terminal import reports
from matches.models import Match, Run
from matches.rating import sprt
from registry.models import Engine, Pool
from runner.models import Worker
from runner.services import workers
from tests.arena.admin.pages import text_of
from tests.matches.play import finish, play_out, start, take

# Matches <a href="/admin/matches/match/?...">7</a>, or in a crosstable ...>50%<small>7</small></a>
COUNT = re.compile(r'href="(/admin/matches/match/\?[^"]*)"[^>]*>(?:\d+%<small>)?(\d+)<')


def play_badly():
    """Finish the queued games, beginning with forfeits and voids by each side and by neither."""
    outcomes = [
        ("black", "white"),
        ("void", "black"),
        ("white", ""),
        ("void", ""),
        ("white", "black"),
        ("draw", ""),
    ]
    for result, fault in outcomes:
        finish(take(), result, fault=fault, termination="crash" if fault else "")
    play_out("white")


@pytest.mark.slow
def test_every_count_on_every_page(pool, browser, tmp_path):
    workers.sign_on(workers.WorkerConfig("worker", 1))
    for flags in (
        ("run", "--games", 8, "--depth", 1),
        ("run", "--games", 8, "--depth", 2),
        ("run", "--games", 8, "--unrated"),
        ("tournament", "--rounds", 2),
        ("gate", "a", "--against", "b", "--games", 8),
        ("compare", "a", "b", "--games", 8, "--odds", 2, "--nodes", 9),
    ):
        pool(*flags, "--detach")
        play_badly()
    (tmp_path / "old.pgn").write_text('[White "a"]\n[Black "b"]\n[Result "1-0"]\n\n1. e4 1-0')
    pool("import", "old.pgn")
    pool("exclude", Match.objects.valid().filter(kind="rated").first().pk, "--reason", "hot")
    pool.win(pool.schedule(1)[0], "draw")
    pool.win(pool.schedule(3)[0], "draw")

    client = browser("viewer")
    addresses = ["/admin/", links.listing("worker")]
    addresses += [links.page_of(r) for m in (Engine, Pool, Run, Worker) for r in m.objects.all()]
    addresses += [url for _, url in client.get("/admin/").context["rankings"][0].others]
    counts = {
        (unescape(url), int(number))
        for address in addresses
        for url, number in COUNT.findall(client.get(address).text)
    }
    assert len(counts) > 80
    assert {(url, client.get(url).context["cl"].result_count) for url, _ in counts} == counts


def test_a_runs_page_says_who_won_what_moved_and_what_went_wrong(pool, browser):
    pool("tournament", "a", "b", "--rounds", 1, "--detach")
    finish(take(), "a")
    match = take()
    failure = {"reason": "b died.", "diagnostics": {"stderr": ["\x1b[31mout of memory"]}}
    finish(match, "a", fault="white" if match.white_id == "b" else "black", **failure)
    text = text_of(browser("viewer").get(links.page_of(Run.objects.get())))
    gained = pool.ratings()["a"] - 1500
    assert gained > 0
    assert "Winner a 100.0%" in text
    assert f"a 100.0% 2 2 +2 =0 -0 {gained:+.1f}" in text
    assert f"b 0.0% 0 2 +0 =0 -2 {-gained:+.1f}" in text
    assert f"{match} : b died. out of memory" in text


def test_a_runs_elo_counts_a_repeated_game_once(pool, browser):
    pool("disable", "c")
    run = start(12, rated=False)
    while match := take():
        if match.white_id == "a":
            finish(match, "a", record="1. e4 e5 1-0")
        else:
            finish(match, "draw", record="1. d4 d5 1/2-1/2")
    client, of_two = browser("viewer"), sprt.estimate([0, 1, 1])
    note = "10 of its 12 games repeat"
    text = text_of(client.get(links.page_of(run)))
    assert f"+6 =6 -0 +191 {interval(of_two)}" in text
    assert note in text
    assert note in pool("crosstable", "--run", run.pk).out
    assert note in " ".join(reports.run_score(run))
    assert pool.json("crosstable", "--run", run.pk)[0]["error95"] == of_two.error95


def test_an_excluded_game_wins_no_run(pool, browser):
    pool("disable", "c")
    run, client = start(3, rated=False), browser("viewer")
    won = [finish(take(), winner).match.pk for winner in "aab"][:2]
    assert "a best score, 66.7%" in text_of(client.get("/admin/"))
    pool("exclude", *won, "--reason", "hot")
    assert "b best score, 100.0%" in text_of(client.get("/admin/"))
    text = text_of(client.get(links.page_of(run)))
    assert "Best score b 100.0%" in text
    assert "It leaves out 2 excluded games." in text


def test_the_winner_follows_a_swap_of_excluded_games_whose_numbers_have_the_same_sum(pool, browser):
    pool("disable", "c")
    start(4, rated=False)
    client, games = browser("viewer"), [finish(take(), winner).match.pk for winner in "abba"]
    pool("exclude", games[0], games[3], "--reason", "hot")
    assert "b best score, 100.0%" in text_of(client.get("/admin/"))
    pool("exclude", games[0], games[3], "--undo", "--reason", "the wrong games")
    pool("exclude", games[1], games[2], "--reason", "hot")
    assert "a best score, 100.0%" in text_of(client.get("/admin/"))
