"""Helpers that drive a running site in the system's Chromium, through Playwright."""

import re
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support import program


def address_of(serve):
    """Wait until the `serve` job is listening, and return its URL without a trailing slash."""
    serve.wait_for_output("Serving http")
    return re.search(r"Serving (http\S+)/", serve.output())[1]


@contextmanager
def logged_in(serve, *, outage=False, **context):
    """Yield a Playwright page that is logged in to the site of the `serve` job.

    The site must have a new database, because the login is the user that `serve` creates and
    prints. The test fails afterwards if a request failed or went to another site, or if the browser
    logged an error. Pass `outage=True` to allow connection errors in a test that stops the site.
    The `context` keywords go to Playwright's `new_context`.
    """
    site, problems = address_of(serve), []
    user, password = re.search(r"Log in as (\S+) with the password (\S+)", serve.output()).groups()

    def on_console(line):
        if line.type == "error":
            problems.append(line.text)

    def on_request(request):
        if not request.url.startswith((site, "data:")):
            problems.append(request.url)

    def on_response(response):
        if response.status >= 400:
            problems.append(response.url)

    def on_request_failed(request):
        # Leaving a live page cancels the page's polling request, which is not a failure.
        if "ERR_ABORTED" not in request.failure:
            problems.append(request.failure)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        page = browser.new_context(base_url=site, **context).new_page()
        page.on("console", on_console)
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on("request", on_request)
        page.on("response", on_response)
        page.on("requestfailed", on_request_failed)
        page.goto("/")
        page.fill("[name=username]", user)
        page.fill("[name=password]", password)
        page.click("[type=submit]")
        yield page
        browser.close()
    excused = re.compile("ERR_CONNECTION_|ERR_EMPTY_RESPONSE")
    assert [one for one in problems if not (outage and excused.search(one))] == []


def act(page, label, **fields):
    """Click the button `label`, fill `fields` into the form that opens, and submit the form."""
    press(page, label)
    for name, value in fields.items():
        page.fill(f"[name={name}]", str(value))
    page.locator("button[name=apply]").first.click()


def press(page, label):
    """Click the button `label` at the top of the page, opening the “More” menu if necessary."""
    head = page.locator(".page-head")
    button = head.get_by_text(label, exact=True)
    button.wait_for(state="attached")
    if not button.is_visible():
        head.get_by_text("More", exact=True).click()
    button.click()


def go(page, group, tab=None):
    """Click `group` in the site's main navigation, and then `tab` if a tab is given."""
    page.locator("nav.groups").get_by_role("link", name=group).click()
    if tab:
        page.locator("nav.tabs").get_by_role("link", name=tab).click()
