"""Make the README's screenshots: `make screenshots`. Needs Debian's chess engines and Chromium."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

DOCS = Path(__file__).parent
ARENA = [sys.executable, str(DOCS.parent / "manage.py")]
GAMES = [
    "pool create blitz --movetime 10 --resign-score 900 --resign-moves 3 --reuse-engines --overlap",
    "register stockfish-15 --pool blitz --command /usr/games/stockfish",
    "register ethereal-12 --pool blitz --command /usr/games/ethereal-chess",
    "register fairy-11 --pool blitz --command /usr/games/fairy-stockfish",
    "register toga-3 --pool blitz --command /usr/games/toga2",
    "clone ethereal-12 ethereal-12-hash --option Hash=64",
    "run --games 100 --jobs 2 --quiet",
    "gate stockfish-15 --against ethereal-12 --sprt 0 60 --jobs 2 --quiet",
    "run --games 400 --detach --batch-size 2",
]
PAGES = {
    "dashboard": ("/admin/", "light"),
    "match": ("/admin/matches/match/7/change/", "light"),
    "gate": ("/admin/matches/gate/1/change/", "dark"),
}


def photograph(announcement: str) -> None:
    found = re.search(r"as (\S+) with the password (\S+).*Serving (\S+)", announcement, re.DOTALL)
    assert found
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(base_url=found[3], viewport={"width": 1280, "height": 800})
        page.goto("/")
        page.fill("[name=username]", found[1])
        page.fill("[name=password]", found[2])
        page.click("[type=submit]")
        page.wait_for_timeout(8000)
        for name, (address, scheme) in PAGES.items():
            page.emulate_media(color_scheme="dark" if scheme == "dark" else "light")
            page.goto(address)
            if name == "match":
                page.locator("#moves button").nth(40).click()
            page.wait_for_timeout(3000)
            page.screenshot(path=DOCS / "images" / f"{name}.png")


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        env = os.environ | {"ARENA_HOME": home, "DATABASE_URL": "", "LOGNAME": "arena"}
        for command in GAMES:
            subprocess.run([*ARENA, *command.split()], env=env, check=True)
        serve = [*ARENA, "serve", "--port", "0"]
        with subprocess.Popen(serve, env=env, stdout=subprocess.PIPE, text=True) as site:
            assert site.stdout
            try:
                photograph("".join(site.stdout.readline() for _ in range(3)))
            finally:
                site.terminate()


if __name__ == "__main__":
    main()
