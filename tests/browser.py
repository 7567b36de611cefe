"""Driving the real site in the system's Chromium."""

import re
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support import program


def address_of(serve):
    serve.says("Serving http")
    return re.search(r"Serving (http\S+)/", serve.output())[1]


@contextmanager
def logged_in(serve, *, outage=False, **context):
    """A page on the site that `serve` started, as its first user. Afterwards, no request may have
    failed or left the site, and nothing may have been written to the console as an error.
    With `outage`, the test stops the site for a while, so connections may fail."""
    site, problems = address_of(serve), []
    user, password = re.search(r"Log in as (\S+) with the password (\S+)", serve.output()).groups()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        page = browser.new_context(base_url=site, **context).new_page()
        page.on("console", lambda line: line.type == "error" and problems.append(line.text))
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on("request", lambda r: r.url.startswith((site, "data:")) or problems.append(r.url))
        page.on("response", lambda reply: reply.status < 400 or problems.append(reply.url))
        # Leaving a live page cancels its poll, which is no failure.
        page.on("requestfailed", lambda r: "ERR_ABORTED" in r.failure or problems.append(r.failure))
        page.goto("/")
        page.fill("[name=username]", user)
        page.fill("[name=password]", password)
        page.click("[type=submit]")
        yield page
        browser.close()
    excused = re.compile("ERR_CONNECTION_|ERR_EMPTY_RESPONSE")
    assert [one for one in problems if not (outage and excused.search(one))] == []


def act(page, label, **fields):
    """Follow a button to its form, fill that and send it."""
    press(page, label)
    for name, value in fields.items():
        page.fill(f"[name={name}]", str(value))
    page.locator("button[name=apply]").first.click()


def press(page, label):
    """A button at the top of the page, also one under “More”."""
    head = page.locator(".page-head")
    button = head.get_by_text(label, exact=True)
    button.wait_for(state="attached")
    if not button.is_visible():
        head.get_by_text("More", exact=True).click()
    button.click()


def go(page, group, tab=None):
    page.locator("nav.groups").get_by_role("link", name=group).click()
    if tab:
        page.locator("nav.tabs").get_by_role("link", name=tab).click()
