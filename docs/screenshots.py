"""Make the manual's screenshots: `make screenshots`. Needs Debian's chess engines and Chromium."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

DOCS = Path(__file__).parent
ARENA = [sys.executable, str(DOCS.parent / "manage.py")]
GAMES = """
    pool create blitz --movetime 10 --resign-score 900 --resign-moves 3
    register stockfish-15 --pool blitz --command /usr/games/stockfish
    register ethereal-12 --pool blitz --command /usr/games/ethereal-chess
    register fairy-11 --pool blitz --command /usr/games/fairy-stockfish
    clone stockfish-15 sf-classical --option "Use NNUE=false"
    run --games 40 --jobs 2 --quiet --note "First ratings"
    gate stockfish-15 --against fairy-11 --sprt 0 60 --jobs 2 --quiet
    compare sf-classical stockfish-15 --sprt -50 0 --nodes 1500 {PLAY} --note "Drop the network"
    compare stockfish-15 stockfish-15 --odds 2 --sprt 0 40 --nodes 500 {PLAY} --note "More nodes"
    clone stockfish-15 sf-big-hash --option HashSize=256
    run --games 4 --engine sf-big-hash --unrated {PLAY}
    compare ethereal-12 fairy-11 --sprt 0 30 --priority 1 --detach
    compare sf-classical ethereal-12 --sprt -5 0 --tc 8+0.08 --detach
""".format(PLAY="--jobs 2 --quiet")
# Each with its theme and its height.
PAGES = {
    "dashboard": ("/admin/", "light", 1260),
    "match": ("/admin/matches/match/7/change/", "light", 900),
    "gate": ("/admin/arena/test/2/change/", "dark", 900),
    "tests": ("/admin/arena/test/", "dark", 600),
}
PLAY_MILLISECONDS = 20_000


def photograph(announcement: str) -> None:
    found = re.search(r"as (\S+) with the password (\S+).*Serving (\S+)", announcement, re.DOTALL)
    assert found
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(base_url=found[3])
        page.goto("/")
        page.fill("[name=username]", found[1])
        page.fill("[name=password]", found[2])
        page.click("[type=submit]")
        page.wait_for_timeout(PLAY_MILLISECONDS)
        for name, (address, scheme, height) in PAGES.items():
            page.set_viewport_size({"width": 1280, "height": height})
            page.emulate_media(color_scheme="dark" if scheme == "dark" else "light")
            page.goto(address)
            if name == "match":
                page.locator("#moves button").nth(30).click()
            page.wait_for_timeout(1500)
            page.screenshot(path=DOCS / "images" / f"{name}.png")


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        env = os.environ | {"ARENA_HOME": home, "DATABASE_URL": "", "LOGNAME": "arena"}
        for command in GAMES.strip().splitlines():
            # A run or a test that fails is part of the picture.
            may_fail = command.split()[0] in ("run", "gate", "compare")
            subprocess.run([*ARENA, *shlex.split(command)], env=env, check=not may_fail)
        serve = [*ARENA, "serve", "--port", "0"]
        with subprocess.Popen(serve, env=env, stdout=subprocess.PIPE, text=True) as site:
            assert site.stdout
            try:
                photograph("".join(site.stdout.readline() for _ in range(3)))
            finally:
                site.terminate()


if __name__ == "__main__":
    main()
