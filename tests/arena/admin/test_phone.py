"""Tests that the cause of a failure can be read on a narrow screen."""

import pytest
from django.contrib.staticfiles import finders
from playwright.sync_api import sync_playwright

from tests.matches.play import finish, take
from tests.support import program

STYLES = ("admin/css/base.css", "arena/theme.css", "arena/pages.css", "arena/lists.css")


@pytest.mark.slow
def test_the_dashboard_shows_the_last_words_of_a_failure_without_scrolling(pool, browser):
    pool("run", "--games", 2, "--engine", "a", "--detach")
    reason = "a exited.\n" + "  stderr: Looking for a network.\n" * 20 + "  stderr: It is missing."
    while match := take():
        finish(match, "void", fault="white" if match.white_id == "a" else "black", reason=reason)
    html = browser("operator").get("/admin/").text
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program("chromium"))
        page = chromium.new_page(viewport={"width": 360, "height": 700})
        page.set_content(html)
        for style in STYLES:
            page.add_style_tag(path=finders.find(style))
        cause = page.locator("#attention p").first
        assert cause.evaluate("p => p.scrollHeight - p.clientHeight") == 0
        assert "a voided three games" in cause.inner_text()
        assert "It is missing." in cause.inner_text()
