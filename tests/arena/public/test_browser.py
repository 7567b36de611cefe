"""Tests of the public pages in Chromium, both from the real site and from published files."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.arena.public.conftest import HOME, pgn
from tests.browser import address_of
from tests.support import program

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)
NAMES = ["Alder 2.0", "Alder 1.0", "Birch-with-a-very-long-name-that-no-phone-holds-in-a-line"]


@pytest.fixture
def page(shell, visitor, load):
    """Import games, and yield a Playwright page of a phone's size that must log no errors.

    The games rank the engines in the order of `NAMES`, and Birch has played the most games.
    """
    newer, older, birch = NAMES
    load(
        *(pgn(newer, birch, moves=f"1. {file}4") for file in "abc"),
        pgn(older, birch, "1/2-1/2"),
        pgn(older, birch, moves="1. e4 e5 2. Nf3 Nc6 3. Bc4 Bc5 4. O-O"),
    )
    problems = []

    def on_console(line):
        if line.type == "error":
            problems.append(line.text)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        page = browser.new_page(viewport={"width": 360, "height": 700})
        page.on("console", on_console)
        page.on("pageerror", lambda error: problems.append(error.message))
        yield page
        browser.close()
    assert problems == []


def assert_fits(page):
    """Assert that `page` needs no horizontal scrolling."""
    # A click returns before the next page has its styles.
    page.wait_for_load_state()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url


def test_a_published_copy_sorts_filters_and_plays_through_a_game(shell, page, tmp_path):
    shell("publish", tmp_path / "a folder")
    page.goto((tmp_path / "a folder/index.html").as_uri())
    names = page.locator("tr:visible .name a")
    expect(names).to_have_text(NAMES)
    page.locator("th", has_text="Games").click()
    expect(names).to_have_text([NAMES[2], NAMES[0], NAMES[1]])
    page.get_by_label("Best versions").check()
    page.reload()
    expect(names).to_have_text([NAMES[0], NAMES[2]])
    expect(page.locator("tbody tr:visible td:first-child")).to_have_text(["1", "2"])
    page.get_by_label("Fewest games").fill("4")
    expect(names).to_have_text([NAMES[2]])
    for link in (NAMES[2], "Crosstable", "Games"):
        assert_fits(page)
        page.get_by_role("link", name=link).click()
    page.locator(".result a").first.click()
    assert_fits(page)
    king = page.locator("#board use[href='#white-king']")
    expect(king).to_have_attribute("x", str(6 * 45))
    assert king.bounding_box()["width"] > 10
    page.keyboard.press("ArrowLeft")
    expect(king).to_have_attribute("x", str(4 * 45))


def test_the_site_makes_its_lists_and_a_test_follows_its_games(shell, page):
    shell("compare", "a", "b", "--games", 4, "--manual")
    serve = shell.start("serve", "--port", 0, "--jobs", 0)
    page.goto(address_of(serve) + HOME)
    expect(page.locator("td.name a")).to_have_text(NAMES)
    expect(page.get_by_label("Best versions")).to_be_visible()
    page.get_by_role("link", name="Tests").click()
    page.get_by_role("link", name="a against b").click()
    for match in shell("pending", "--json").json[:2]:
        shell("report", match["id"], "draw")
    expect(page.get_by_text("+0 =2 -0")).to_be_visible()
    assert_fits(page)
    page.close()
    serve.stop()
