"""The commands of the tutorial and the README work when they are typed in a fresh checkout."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser import logged_in
from tests.support import ROOT, Job, program, wait_until

pytestmark = pytest.mark.slow

# These commands are changed, because port 8000 may be taken and the suite cannot run all of itself.
TYPED_OTHERWISE = {
    "arena serve": "arena serve --port 0",
    "make serve": "make serve ARGS='--port 0'",
    "make test": "make test ARGS=tests/manual/test_pages.py",
}
SETTINGS_OF_THE_SUITE = ("ARENA_", "DATABASE_", "DJANGO_", "PYTEST_", "PYTHON", "MAKE", "ARGS")
SECONDS = 900


@pytest.fixture
def checkout(tmp_path, monkeypatch, mark):
    """Enter a copy of the working tree in which nothing is installed yet."""
    pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--retries=0", "-d", tmp_path]
    if subprocess.run([*pip, "hatchling"], capture_output=True).returncode:
        pytest.skip("pip cannot reach a package index")
    ignored = shutil.ignore_patterns(".*", "var", "dist", "__pycache__")
    monkeypatch.chdir(shutil.copytree(ROOT, tmp_path / "checkout", ignore=ignored))


def commands_in(page):
    """Return the lines of the page's `sh` blocks, with `~` standing for the test's own folder."""
    text = "".join(re.findall(r"^```sh\n(.*?)^```", Path(page).read_text(), re.M | re.S))
    for written, typed in TYPED_OTHERWISE.items():
        text = text.replace(written, typed)
    return text.replace("~/", f"{Path.cwd().parent}/").splitlines()


@contextmanager
def terminal(commands):
    """Type the commands into one shell, which stops at the first that fails."""
    env = {k: v for k, v in os.environ.items() if not k.startswith(SETTINGS_OF_THE_SUITE)}
    for role in ("AUTHOR", "COMMITTER"):
        env |= {f"GIT_{role}_NAME": "reader", f"GIT_{role}_EMAIL": "reader@example.com"}
    job = Job(["bash", "-e", "-c", "\n".join(commands)], env, Path.cwd().parent / "terminal")
    try:
        yield job
    finally:
        # This is what Ctrl+C does.
        with suppress(ProcessLookupError):
            os.killpg(job.pid, signal.SIGINT)
        job.process.wait(60)


def serving(job):
    """Wait until the job's last command serves the site, and return the job."""
    wait_until(
        lambda: "Serving" in job.output() or job.process.poll() is not None,
        "the site to start",
        SECONDS,
    )
    assert "Serving" in job.output(), job.output()
    return job


def test_the_tutorial_leads_from_the_install_to_two_verdicts_on_the_site(checkout):
    program("git")
    program("chromium")
    with terminal(commands_in("docs/tutorial.md")) as job:
        serving(job)
        assert "is ready to play chess" in job.output()
        assert "Passed. The LLR" in job.output()
        # Without a name, Django would look for the user of the operating system.
        assert "`changepassword admin` sets another" in job.output()
        with logged_in(job) as page:
            finished = page.locator("section", has=page.get_by_role("heading", name="Finished"))
            finished.get_by_role("link", name="toy@careful").click()
            expect(page.locator("h1")).to_contain_text("passed")
            games = page.locator("section", has=page.get_by_role("heading", name="Latest games"))
            games.get_by_role("link", name="Match").first.click()
            expect(page.locator("#moves button").first).to_be_visible()

            page.get_by_role("link", name="Tests", exact=True).click()
            page.get_by_role("link", name="New test").click()
            page.get_by_label("New", exact=True).fill("toy@main")
            page.get_by_label("Base", exact=True).fill("toy@careful")
            page.get_by_role("button", name="Start the test").click()
            expect(page.locator("h1")).to_contain_text("failed", timeout=SECONDS * 1000)


def test_the_commands_of_the_readme_work(checkout):
    for name in ("make", "stockfish", "toga2", "chromium"):
        program(name)
    commands = commands_in("README.md")
    after_serve = 1 + next(n for n, line in enumerate(commands) if line.startswith("make serve"))
    with terminal(commands[:after_serve]) as job, logged_in(serving(job)) as page:
        expect(page.get_by_role("link", name="demo").first).to_be_visible()
    with terminal(commands[after_serve:]) as job:
        output = job.finish(seconds=SECONDS).out
    assert re.search(r"\d+ passed in", output)
    assert "Leaderboard of pool default" in output
    assert "Passed. The LLR" in output


def test_the_way_to_debug_a_worker_plays_the_queued_games(shell, new_database, tmp_path):
    place = {"DATABASE_URL": new_database(tmp_path / "debug.sqlite3")}
    shell("demo", **place)
    shell("run", "--games", 2, "--unrated", "--detach", **place)
    env = os.environ | {"DATABASE_URL": str(place["DATABASE_URL"])}
    subprocess.run([sys.executable, "-m", "tests.one_worker"], cwd=ROOT, env=env, check=True)
    latest = shell("runs", "--json", **place).json[0]
    assert (latest["status"], latest["played"]) == ("finished", 2)
