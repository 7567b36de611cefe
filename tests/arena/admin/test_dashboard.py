"""Tests of the dashboard: its alerts, its queue and its finished runs."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from arena.admin import attention, links
from arena.services import alerts
from matches.models import Batch, EventType, Match, Run
from registry.models import Event
from runner.models import Worker
from runner.services import workers
from tests.arena.admin.pages import text_of
from tests.matches.play import finish, play_out, start, strength_tests, take


@pytest.fixture
def dashboard(pool, browser):
    """Return an object that reads the dashboard and presses its buttons as an operator."""
    client = browser("operator")

    class Dashboard:
        def lines(self):
            """Return the alerts by headline."""
            return {line.headline: line for line in client.get("/admin/").context["attention"]}

        def press(self, headline, label, **fields):
            """Submit the button `label` of the alert with `headline`."""
            [url] = [b.url for b in self.lines()[headline].buttons if b.action.label == label]
            return client.post(url, {"apply": "", **fields})

        def rows(self, name):
            """Return each run's name and state in the list `name`, "queued" or "finished"."""
            return [(str(row.run), row.state) for row in client.get("/admin/").context[name]]

    return Dashboard()


def crash(engine, times):
    """Finish the next `times` games as voids in which `engine` crashed."""
    for _ in range(times):
        match = take()
        side = "white" if match.white_id == engine else "black"
        finish(match, "void", fault=side, termination="crash", reason="It died.")


def fail_a_run():
    """Make a new run fail through crashes of engine a, and return the headline of its alert."""
    run = start(9, engine="a", size=1, rated=False)
    crash("a", 3)
    return f"{run} could not go on, after 0 games."


def test_a_failed_run_outlasts_newer_ones_until_it_is_dismissed(dashboard):
    headline = fail_a_run()
    for _ in range(11):
        start(1, engine="b", rated=False)
        play_out()
    assert dashboard.press(headline, "Dismiss").url == "/admin/"
    assert headline not in dashboard.lines()
    assert Event.objects.filter(action="dismiss", actor="the-operator").count() == 1


def test_a_dismissed_run_comes_back_when_it_fails_again(dashboard, pool, act):
    headline = fail_a_run()
    dashboard.press(headline, "Dismiss")
    act(Run.objects.get(), "resume")
    crash("a", 3)
    dashboard.press(headline, "Resume")
    assert headline not in dashboard.lines()
    assert Run.objects.get().is_active


def test_an_interrupted_test_goes_by_its_own_name(dashboard, pool):
    pool("compare", "a", "b", "--games", 2, "--detach")
    Run.objects.get().stop(Run.Status.INTERRUPTED)
    dashboard.press(f"{strength_tests().get()} was interrupted, after 0 games.", "Resume")
    assert Run.objects.get().is_active


def test_a_crashing_engine_stays_until_it_is_dismissed_or_disabled(dashboard):
    fail_a_run()
    headline = "a was at fault in 3 games."
    dashboard.press(headline, "Dismiss")
    assert headline not in dashboard.lines()
    fail_a_run()
    dashboard.press(headline, "Disable", reason="it crashes")
    assert headline not in dashboard.lines()


@pytest.mark.parametrize("announced", [False, True])
def test_a_lost_worker_stays_until_it_is_dismissed_or_replaced(dashboard, announced):
    for name in ("one", "two", "ended"):
        workers.sign_on(workers.WorkerConfig(name, 1))
        long_ago = timezone.now() - timedelta(days=3)
        row = Worker.objects.filter(name=name)
        row.update(host=name, started_at=long_ago, last_seen=long_ago)
        row.update(stopped=announced or name == "ended")
        if announced and name != "ended":
            EventType.WORKER_LOST.log(f"worker {name}")
    assert set(dashboard.lines()) == {"Worker one is lost.", "Worker two is lost."}
    dashboard.press("Worker one is lost.", "Dismiss")
    workers.sign_on(workers.WorkerConfig("two again", 1))
    Worker.objects.filter(name="two again").update(host="two")
    assert dashboard.lines() == {}


def test_a_drained_worker_takes_games_again(dashboard, act):
    workers.sign_on(workers.WorkerConfig("w", 1))
    assert "every run and test will wait" in act(Worker.objects.get(), "drain", button=None)
    act(Worker.objects.get(), "drain")
    dashboard.press("Worker w is drained.", "Take games again")
    assert (dashboard.lines(), Worker.objects.standing().count()) == ({}, 1)


def test_a_paused_workers_games_are_excluded_and_it_is_resumed(dashboard, act):
    workers.sign_on(workers.WorkerConfig("worker", 1))
    start(4)
    for _ in range(3):
        finish(take(), "white")
    Worker.objects.update(paused="It forfeits.", draining=True)
    asked = text_of(act(Worker.objects.get(), "exclude_games", button=None))
    assert "2 finalized games will leave the fitted ratings" in asked
    assert "1 result will be cleared" in asked
    dashboard.press("Worker worker is paused.", "Exclude its games", reason="overloaded")
    assert not Match.objects.valid().filter(exclusion="").exists()
    dashboard.press("Worker worker is paused.", "Take games again")
    assert dashboard.lines() == {}


def test_changed_files_and_pools_without_a_worker_are_named(pool, browser, tmp_path):
    (tmp_path / "net").write_text("one")
    pool("register", "n", "--command", "n", "--artifact", "net")
    pool("run", "--games", 9, "--engine", "a", "--unrated", "--detach")
    (tmp_path / "net").write_text("two")
    page = browser("viewer").get("/admin/")
    assert "net of n has changed" in page.text
    assert "no worker serves pool default" in page.text
    assert not any(line.buttons for line in page.context["attention"])


def test_the_queue_is_in_the_order_that_workers_take_it(dashboard, pool):
    for priority in (0, 5, 1, 9):
        pool("compare", "a", "b", "--games", 2, "--detach", "--priority", priority)
    low, high, middle, paused = strength_tests().order_by("id")
    pool("pause", paused.pk)
    shown = dashboard.rows("queued")
    assert shown == [*((str(t), "waiting") for t in (high, middle, low)), (str(paused), "paused")]
    taken = []
    while match := take():
        taken.append(str(match.run))
        assert dashboard.rows("queued")[0] == (taken[-1], "running")
        finish(match, "a")
    assert taken[::2] == [label for label, _ in shown[:3]]


def test_what_finished_has_its_verdict_or_its_winner(dashboard, pool, browser):
    pool("gate", "a", "--against", "b", "--games", 2, "--no-rating-games", "--detach")
    play_out("a")
    run = start(2, engine="c")
    play_out("c")
    assert [state for _, state in dashboard.rows("finished")] == ["finished", "promoted"]
    assert f"finished {run} " in (text := text_of(browser("viewer").get("/admin/")))
    assert "c best score, 100.0%" in text


def test_its_queries_do_not_grow_with_the_queue_or_the_alerts(pool, browser):
    client = browser("root")

    def grow():
        fail_a_run()
        pool("compare", "b", "c", "--games", 2, "--detach", "--priority", -1)
        with CaptureQueriesContext(connection) as queries:
            client.get("/admin/")
        return len(queries)

    grow()
    assert grow() == grow() == grow()


def test_no_live_page_searches_all_matches_for_a_workers_games(pool, browser):
    workers.sign_on(workers.WorkerConfig("worker", 1))
    Worker.objects.update(paused="It forfeits.", draining=True)
    client = browser("operator")
    for address in ("/admin/", links.page_of(Worker.objects.get())):
        with CaptureQueriesContext(connection) as queries:
            page = client.get(address)
        own = [one["sql"] for one in queries if '"matches_match"."worker" =' in one["sql"]]
        assert not [statement for statement in own if '"exclusion" =' in statement]
        assert "Exclude its games" in page.text


def test_only_the_latest_faults_are_counted(dashboard, monkeypatch):
    monkeypatch.setattr(alerts, "LATEST_FAULTS", 4)
    fail_a_run()
    fail_a_run()
    assert "a was at fault in 4 games." in dashboard.lines()


def test_the_latest_runs_and_faults_are_read_from_an_index_in_order(pool):
    if connection.vendor == "postgresql":
        # PostgreSQL's planner would sort a table this small instead of using the index.
        connection.cursor().execute("SET LOCAL enable_sort = off")
    assert "run_by_end" in Run.objects.latest_over()[:6].explain()
    assert "match_latest_faulty" in alerts.latest_faults().explain()


@pytest.mark.parametrize("complete", [False, True])
def test_unrated_batches_do_not_hide_the_one_that_blocks_a_pool(
    dashboard, pool, monkeypatch, complete
):
    monkeypatch.setattr(attention, "MOST", 1)
    [unrated] = pool.schedule(1, "--unrated")
    if complete:
        pool.win(unrated, "draw", "--no-auto-finalize")
    pool.schedule(2)
    assert list(dashboard.lines()) == [f"{Batch.objects.get(rated=True)} waits for 2 results."]
