"""One long test of everyday tasks in Chromium, against the real `serve` command.

The steps share one site and one browser, so each step begins where the previous step ended.
"""

import re
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.browser import act, address_of, go, logged_in, press
from tests.support import mock, program

expect.set_options(timeout=30_000)
OWN_DATABASE = {"DATABASE_URL": ""}
LONG_ID = "stockfish-with-a-very-long-name-that-must-not-widen-any-page-on-a-phone"


@pytest.mark.slow
def test_everyday_tasks_in_one_browser_session(shell):
    serve = shell.start("serve", "--port", 0, "--jobs", 2, **OWN_DATABASE)
    clipboard = ["clipboard-read", "clipboard-write"]
    with logged_in(serve, outage=True, permissions=clipboard) as page:
        engines_are_checked_as_they_are_registered(page)
        a_book_goes_into_the_pool(page)
        a_test_is_started_followed_and_run_again(page)
        a_game_is_found_and_studied(page)
        alerts_are_resolved_from_the_dashboard(page)
        a_token_works_on_the_docs_page_as_it_is_shown(page)
        every_page_fits_a_phone(page)
        a_live_page_keeps_what_the_user_is_doing(page, shell)

        serve.stop().expect(0)
        expect(page.locator("#offline")).to_contain_text("The server does not answer")
        port = urlsplit(address_of(serve)).port
        serve = shell.start("serve", "--port", port, "--jobs", 0, **OWN_DATABASE)
        expect(page.locator("#offline")).to_be_hidden()
    serve.stop().expect(0)


def engines_are_checked_as_they_are_registered(page):
    act(page, "Register an engine", id="sf", command=program("stockfish"))
    expect(page.locator("#probe")).to_contain_text("Stockfish 15.1")
    expect(page.locator("#probe")).to_contain_text("Skill Level")
    act(page, "Clone", id=LONG_ID, options="Skil Level=0")
    expect(page.locator("#check")).to_contain_text("has no option 'Skil Level'")
    page.fill("[name=options]", "Skill Level=0")
    page.get_by_role("button", name="Register it regardless").click()
    expect(page.locator("h1")).to_have_text(LONG_ID)
    press(page, "Probe")
    expect(page.locator("#probe .badge")).to_have_text("passed")


def a_book_goes_into_the_pool(page):
    page.get_by_role("link", name="default", exact=True).click()
    press(page, "Upload a book")
    expect(page.locator("[name=pool]")).to_have_value("default")
    book = {"name": "two lines.pgn", "mimeType": "text/plain", "buffer": b"1. e4 e5\n1. d4 d5"}
    page.set_input_files("[name=file]", book)
    page.click("button[name=apply]")
    expect(page.locator(".facts")).to_contain_text("Used by default", use_inner_text=True)


def a_test_is_started_followed_and_run_again(page):
    go(page, "Tests")
    press(page, "New test")
    expect(page.get_by_label("A gain")).to_be_checked()
    expect(page.locator("[name=games]")).to_be_hidden()
    page.get_by_label("Other").check()
    page.select_option("[name=new]", "sf")
    page.select_option("[name=base]", LONG_ID)
    page.get_by_text("More settings").click()
    for name, value in {"games": 2, "depth": 4, "max_actions": 60}.items():
        page.fill(f"[name={name}]", str(value))
    page.click("button[name=apply]")
    expect(page.locator("h1 .badge")).to_have_text("finished")

    press(page, "Run again")
    expect(page.locator("[name=base]")).to_have_value(LONG_ID)
    expect(page.locator("[name=depth]")).to_have_value("4")
    page.get_by_label("No regression").check()
    page.get_by_label("For the title").check()
    page.get_by_label("Manual").check()
    page.click("button[name=apply]")
    expect(page.get_by_text("It waits for a controller")).to_be_visible()
    go(page, "Tests")
    expect(page.locator(".runs > li").first).to_contain_text("SPRT [-5, 0] nElo")
    expect(page.locator(".runs > li").last).to_contain_text("2 games: +")


def a_game_is_found_and_studied(page):
    go(page, "Games")
    page.fill("#filters [name=engine]", "sf")
    page.keyboard.press("Enter")
    expect(page.locator("#filters .set")).to_have_count(1)
    page.locator("#filters").get_by_text("Kind").click()
    page.locator("#filters").get_by_role("link", name="comparison").click()
    expect(page.locator(".paginator")).to_have_text("2 matches")
    expect(page.locator("#filters .set")).to_have_count(2)
    page.get_by_role("link", name="Match 1", exact=True).click()

    area, current = page.locator("#score-chart .nsewdrag"), page.locator("#moves [aria-current]")
    last = page.locator("#fen").inner_text()
    area.click(position={"x": 1, "y": 5}, force=True)
    expect(current).to_contain_text("2. ")
    assert page.locator("#fen").inner_text() != last
    page.click("#swing")
    expect(current).to_have_class("swing")
    for what, wanted in (
        ("the FEN", page.locator("#fen").inner_text()),
        ("options", "Skill Level=0"),
    ):
        page.get_by_role("button", name=re.compile(f"Copy .*{what}")).click()
        assert page.evaluate("navigator.clipboard.readText()") == wanted


def alerts_are_resolved_from_the_dashboard(page):
    go(page, "Engines")
    act(page, "Register an engine", id="broken", command=mock("--fault", "exit-at-start"))
    expect(page.locator("#check")).to_contain_text("cannot load the network")
    page.get_by_role("button", name="Register it regardless").click()
    act(page, "Start a run", games=4, depth=1)
    expect(page.locator("h1 .badge")).to_have_text("broken")
    expect(page.locator("#causes")).to_contain_text("cannot load the network")

    go(page, "Machines")
    page.locator("#result_list tbody th a").click()
    act(page, "Drain")
    go(page, "Dashboard")
    lines = page.locator("#attention li")
    expect(lines).to_have_count(3)
    lines.filter(has_text="is drained").get_by_role("button", name="Take games again").click()
    expect(lines).to_have_count(2)
    lines.filter(has_text="was at fault").get_by_role("button", name="Dismiss").click()
    expect(lines).to_have_text([re.compile("could not go on")])


def a_token_works_on_the_docs_page_as_it_is_shown(page):
    go(page, "Administration", "Tokens")
    act(page, "Make a token")
    token = page.locator("#secret").inner_text()
    page.get_by_role("link", name="API", exact=True).click()
    page.get_by_role("button", name="Authorize").first.click()
    page.locator(".auth-container input").fill(token)
    page.get_by_role("button", name="Apply credentials").click()
    page.locator(".auth-container").get_by_role("button", name="Close").click()
    page.get_by_placeholder("Filter by tag").fill("pools")
    page.locator("#operations-pools-list_pools .opblock-summary-control").click()
    page.get_by_role("button", name="Try it out").click()
    with page.expect_response("**/api/v1/pools/") as reply:
        page.get_by_role("button", name="Execute").click()
    assert reply.value.status == 200
    page.get_by_role("link", name="Back to Engine Arena").click()
    expect(page.locator("h1")).to_have_text("Dashboard")


def every_page_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    rows = {
        "registry": ("pool/1", f"engine/{LONG_ID}", "book/1", "event/1"),
        "matches": ("run/3", "batch/1", "match/1"),
        "arena": ("test/1", "test/2"),
        "runner": ("worker/1",),
        "auth": ("user/1",),
    }
    addresses = ["", "arena/test/", "arena/test/1/actions/again/"]
    addresses += [f"{app}/{row}/change/" for app in rows for row in rows[app]]
    addresses += [f"registry/{name}/" for name in ("engine", "pool", "book", "event")]
    addresses += ["runner/worker/", "matches/run/", "matches/batch/", "matches/match/?mark=fault"]
    too_wide = []
    for address in addresses:
        page.goto(f"/admin/{address}")
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            too_wide.append(address)
    assert too_wide == []
    filters, rows = (page.locator(one).bounding_box() for one in ("#filters", "#result_list"))
    assert filters["y"] < rows["y"]
    page.locator("#filters").get_by_text("Termination").click()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.keyboard.press("Escape")
    expect(page.locator("#result_list .alarm").first).to_contain_text("start failure")
    go(page, "Dashboard")
    expect(page.locator(".ranking .alarm a").first).to_be_visible()
    page.set_viewport_size({"width": 1280, "height": 720})


def a_live_page_keeps_what_the_user_is_doing(page, shell):
    page.goto("/admin/arena/test/2/change/")
    act(page, "Pause")
    expect(page.locator("h1 .badge")).to_have_text("paused")
    focused = page.get_by_role("link", name="Its games")
    focused.focus()
    page.evaluate("getSelection().selectAllChildren(document.querySelector('.facts dt'))")
    shell("resume", "--run", 2, "--detach", **OWN_DATABASE)
    expect(page.locator("h1 .badge")).to_have_text("waiting")
    expect(page.get_by_text("It waits for a controller")).to_be_visible()
    expect(focused).to_be_focused()
    assert page.evaluate("getSelection().toString()") == "Candidate"
