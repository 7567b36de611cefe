"""Driving the real site in the system's Chromium."""

import re
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support import program


def address_of(serve):
    serve.says("Serving http")
    return re.search(r"Serving (http\S+)/", serve.output())[1]


@contextmanager
def logged_in(serve, **context):
    """A page on the site that `serve` started, as its first user. Afterwards, no request may have
    failed or left the site, and nothing may have been written to the console as an error."""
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
        page.on("requestfailed", lambda r: "ERR_ABORTED" in r.failure or problems.append(r.url))
        page.goto("/")
        page.fill("[name=username]", user)
        page.fill("[name=password]", password)
        page.click("[type=submit]")
        yield page
        browser.close()
    assert problems == []
