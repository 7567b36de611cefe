"""Tests of the real `serve` command, and of everyday work on its site in Chromium."""

import os
import signal
import socket

import pytest
from playwright.sync_api import expect

from tests.browser import act, address_of, go, logged_in, press
from tests.support import AGENTS, marked_processes, mock, wait_until

expect.set_options(timeout=30_000)


@pytest.mark.slow
def test_a_team_member_does_a_days_work_without_a_terminal(shell, tmp_path):
    serve = shell.start("serve", "--port", 0, "--jobs", 2, DATABASE_URL="")
    start_file = tmp_path / "go"
    start_file.touch()
    with logged_in(serve) as page:
        expect(page.get_by_text("First steps")).to_be_visible()
        act(
            page,
            "Register an engine",
            id="v1",
            command=mock("--random", "{seed}", "--wait-for", start_file),
        )
        act(page, "Let a file change", paths=start_file)
        page.get_by_role("link", name="Clone").click()
        expect(page.locator("[name=command]")).to_have_value(
            mock("--random", "{seed}", "--wait-for", start_file)
        )
        page.fill("[name=id]", "v2")
        page.click("button[name=apply]")

        press(page, "Start a run")
        page.get_by_text("More settings").click()
        for name, value in {"games": "4", "depth": "1", "max_actions": "8"}.items():
            page.fill(f"[name={name}]", value)
        page.click("button[name=apply]")
        expect(page.locator(".big .meter")).to_have_text("4 / 4")
        expect(page.locator("h1")).to_contain_text("finished")

        page.get_by_role("link", name="Match 1", exact=True).click()
        current = page.locator("#moves [aria-current]")
        page.get_by_role("button", name="Start", exact=True).click()
        start = page.locator("#board").inner_html()
        page.get_by_role("button", name="Next").click()
        page.keyboard.press("ArrowRight")
        page.keyboard.press("ArrowRight")
        expect(current).to_contain_text("6. ")
        assert page.locator("#board").inner_html() != start
        page.keyboard.press("Home")
        assert page.locator("#board").inner_html() == start
        expect(page.locator(".chart .main-svg").first).to_be_visible()

        start_file.unlink()
        go(page, "Ratings", "Runs")
        act(page, "Start a run", games=2)
        expect(page.locator(".badge.running")).to_have_count(2)
        page.get_by_role("link", name="Match 5", exact=True).click()
        expect(page.get_by_text("White to play, on")).to_be_visible()
        assert page.locator("#board use").count() > 20
        page.get_by_role("link", name="Batch 3").click()
        page.get_by_role("link", name="Abort").click()
        expect(page.get_by_text("2 games stopped")).to_be_visible()
        page.fill("[name=reason]", "wrong weights")
        page.click("button[name=apply]")
        expect(page.locator("h1")).to_contain_text("cancelled")
        wait_until(lambda: not shell.engines(), "the engines to close")

        go(page, "Games", "Batches")
        page.get_by_role("link", name="Schedule a batch").click()
        page.fill("[name=games]", "1")
        page.click("button[name=preview]")
        expect(page.locator("#preview li")).to_have_count(1)
        page.click("button[name=apply]")
        page.get_by_role("link", name="Match 7").click()
        page.get_by_role("link", name="Report a result").click()
        page.get_by_label("White wins").check()
        page.get_by_label("Hold the batch open").check()
        page.set_input_files(
            "[name=pgn]", {"name": "g.pgn", "mimeType": "text/plain", "buffer": b"1. e4 1-0"}
        )
        page.click("button[name=apply]")
        page.get_by_role("link", name="Batch 4").click()
        page.get_by_role("link", name="Correct the result").click()
        page.get_by_label("Draw").check()
        page.get_by_label("Drop its record").check()
        page.fill("[name=reason]", "a slip")
        page.click("button[name=apply]")
        expect(page.locator(".games .result")).to_have_text("½-½")
        act(page, "Finalize")
        expect(page.get_by_text("2 ratings changed")).to_be_visible()

        go(page, "Engines")
        page.locator("[name=_selected_action][value=v2]").check()
        page.select_option("[name=action]", "disable")
        page.get_by_role("button", name="Go").click()
        page.fill("[name=reason]", "superseded")
        page.click("button[name=apply]")
        go(page, "Dashboard")
        expect(page.locator(".ranking .disabled")).to_have_count(1)
        shell("enable", "v2", DATABASE_URL="")
        expect(page.locator(".ranking .disabled")).to_have_count(0)
    serve.stop().expect(0)


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_site_and_its_workers_end_with_serve(shell, number):
    serve = shell.start("serve", "--port", 0, "--jobs", 1)
    assert address_of(serve).startswith("http://127.0.0.1:")
    wait_until(
        lambda: sum("gunicorn" in c for c in marked_processes(shell.mark).values()) == 3, "the site"
    )
    os.kill(serve.pid, number)
    serve.finish(None)
    wait_until(lambda: not marked_processes(shell.mark), "every process to end")


def test_a_port_in_use_is_named(arena):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in arena.refused("serve", "--port", taken.getsockname()[1])


def test_check_deploy_is_clean_under_the_documented_settings(shell):
    shell("check", "--deploy", "--fail-level", "WARNING", ARENA_URL="https://arena.example.com")


@pytest.mark.slow
def test_an_agent_is_uploaded_and_its_game_is_stepped_through_as_text(shell):
    serve = shell.start("serve", "--port", 0, "--jobs", 1, DATABASE_URL="")
    with logged_in(serve) as page:
        page.goto("/admin/registry/pool/")
        act(page, "Create a pool", name="four", game="openspiel:connect_four")
        page.goto("/admin/registry/engine/actions/register/")
        page.set_input_files("[name=uploads]", AGENTS)
        page.select_option("[name=pool]", "four")
        page.fill("[name=id]", "v1")
        page.fill("[name=agent]", "agents.py:First")
        page.click("button[name=apply]")
        act(page, "Clone", id="v2")
        act(page, "Start a run", games=2)
        expect(page.locator("h1 .badge, .badge.finished").first).to_have_text("finished")
        page.goto("/admin/matches/match/1/change/")
        expect(page.locator("#state")).to_contain_text("o")
        page.get_by_role("button", name="Start").first.click()
        assert page.locator("#state").inner_text().split() == ["......."] * 6
        page.keyboard.press("ArrowRight")
        assert page.locator("#state").inner_text().count("x") == 1
    serve.stop().expect(0)
