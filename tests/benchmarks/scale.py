"""Times queries and pages in a pool of 200 engines, with 100,000 games and with 1,000,000."""

from django.contrib.auth.models import User
from django.test import Client

from arena.services import accounts
from arena.services.roles import Role
from arena.web.admin_site import NAVIGATION
from matches.models import EngineTally
from matches.selectors import standings
from matches.services.ledger.matchmaking import GamesRequest
from matches.services.runs import scheduling
from registry.services import pools
from tests.benchmarks import history
from tests.benchmarks.tools import report, seconds
from tests.support import TESTER

FILTERS = [
    "engine=e7",
    "engine=e7&opponent=e9",
    "status=completed",
    "termination=crash",
    "mark=fault",
    "engine=e7&mark=forfeit&counted=own",
    "kind=gate",
    "q=e17",
]
PAGES = {
    "admin list": [
        *(
            f"/admin/{page.replace('_', '/')}/"
            for group in NAVIGATION.values()
            for page in group.values()
        ),
        *(f"/admin/matches/match/?{query}" for query in FILTERS),
    ],
    "dashboard": ["/admin/"],
    "engine's page": ["/admin/registry/engine/e7/change/"],
    "pool's page": ["/admin/registry/pool/1/change/"],
    "API page": [
        f"/api/v1/{route}"
        for route in (
            *("engines/", "batches/", "matches/", "leaderboard/", "engines/e7/ratings/"),
            *(
                "matches/?engine=e7",
                "matches/?status=completed",
                "matches/?pool=default",
                "matches/?result=draw",
            ),
        )
    ],
}


def leaderboard():
    """Compute the default pool's leaderboard, without using the cached fit."""
    standings._fit.cache_clear()
    standings.leaderboard(pools.resolve())


QUESTIONS = {
    "suggest 8, focused": lambda: scheduling.suggest(GamesRequest(8, engine="e7")),
    "suggest 8, global": lambda: scheduling.suggest(GamesRequest(8)),
    "leaderboard with its fit": leaderboard,
}


def measure(options):
    times = []
    for games in (100_000, 1_000_000):
        history.grow_to(int(games * options.scale) // 8 * 8)
        leaderboard()
        times.append({what: 1000 * seconds(ask, 15) for what, ask in QUESTIONS.items()})
    for what in QUESTIONS:
        report(what, times[1][what], "ms", at_most=100)
        report(
            "  over the cost at a tenth of the games", times[1][what] / times[0][what], at_most=1.2
        )
    EngineTally.objects.update(scheduled=10_000)
    tied = seconds(QUESTIONS["suggest 8, global"], 15)
    report(
        "suggest 8, global, when all engines have equally many games",
        1000 * tied,
        "ms",
        at_most=100,
    )

    token = accounts.make_token("bench", Role.VIEWER, actor=TESTER)
    client = Client(headers={"Host": "localhost", "Authorization": f"Token {token}"})
    client.force_login(
        User.objects.create_superuser("root"), "django.contrib.auth.backends.ModelBackend"
    )

    def view(address):
        assert client.get(address).status_code == 200, address

    for kind, addresses in PAGES.items():
        found = {address: seconds(lambda a=address: view(a), 5) for address in addresses}
        slowest = max(found, key=found.get)
        report(f"Slowest {kind}, {slowest}", 1000 * found[slowest], "ms", at_most=300)
