"""Times each feature through each interface, with 20,000 stored games and with 200,000."""

from functools import partial
from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import Client

from arena.client import Arena
from tests.benchmarks import history
from tests.benchmarks.tools import arena, seconds

COMMANDS = [
    "list",
    "leaderboard",
    "leaderboard --format csv",
    "crosstable --engine e7",
    "history --engine e7 --result win",
    "history --termination crash",
    "show 77",
    "export --engine e7 --against e9",
    "workers",
    "rate --games 100 --detach",
    "tournament e1 e2 e3 --rounds 10 --detach",
    "compare e1 e2 --sprt 0 5 --detach",
    "gate e1 --against e2 --detach",
    "tune e1 --parameters spsa.txt --games 1000 --detach",
    "runs",
    "gates",
    "exclude 5 --reason why",
]
ROUTES = [
    "engines/",
    "leaderboard/",
    "crosstable/?engine=e7",
    "matches/?engine=e7",
    "matches/77/",
    "runs/",
    "gates/",
    "workers/",
    "events/",
]
PAGES = [
    "",
    "registry/engine/",
    "registry/engine/e7/change/",
    "registry/pool/1/change/",
    "matches/match/",
    "matches/match/77/change/",
    "matches/run/",
    "matches/run/1/change/",
    "arena/test/",
    "runner/worker/",
]


def timings():
    """Return the seconds that each command, API call and admin page takes, by its label."""
    times = {f"arena {words}": arena(*words.split()).seconds for words in COMMANDS}
    with Arena.local(home=settings.ARENA_HOME, jobs=0) as site:
        pool = site.pool("default")
        calls = {f"GET {route}": partial(site._connection._send, "GET", route) for route in ROUTES}
        calls["pool.leaderboard()"] = pool.leaderboard
        calls["pool.games('e7'), the first"] = lambda: next(pool.games("e7"))
        calls["pool.gate()"] = lambda: pool.gate("e3", against="e4")
        times |= {what: seconds(call, 3) for what, call in calls.items()}
    browser = Client(headers={"Host": "localhost"})
    root, _ = User.objects.get_or_create(username="root", is_superuser=True)
    browser.force_login(root, "django.contrib.auth.backends.ModelBackend")

    def view(page):
        assert browser.get(f"/admin/{page}").status_code == 200, page

    return times | {f"/admin/{page}": seconds(partial(view, page), 3) for page in PAGES}


def measure(options):
    Path(settings.ARENA_HOME, "spsa.txt").write_text("Hash, int, 8, 1, 64, 2, 0.002\n")
    found = []
    for games in (20_000, 200_000):
        call_command("flush", interactive=False)
        history.grow_to(int(games * options.scale) // 8 * 8)
        found.append(timings())
    for what, small in found[0].items():
        print(f"{what:55} {small:6.3f} s {found[1][what]:6.3f} s {found[1][what] / small:5.1f}")
