"""Times pairing, the fit and pages in pools of 2,000 and 5,000 engines, with 100 opponents each."""

import resource
import threading
import time

from django.contrib.auth.models import User
from django.db import transaction
from django.test import Client

from arena.services import accounts
from arena.services.roles import Role
from matches.arrays import np
from matches.models import EngineTally, PairTally, ResultTally
from matches.rating.fit import fit
from matches.selectors import standings
from matches.services.ledger.matchmaking import GamesRequest
from matches.services.runs import scheduling
from registry.models import Engine, Pool
from tests.benchmarks.statistics import chances
from tests.benchmarks.tools import report, seconds
from tests.support import TESTER


@transaction.atomic
def make_pool(size, rng):
    """Create and return a pool of `size` engines with random results.

    Only the tallies are stored, because nothing that is measured here reads the matches.
    """
    pool = Pool.objects.create(name=f"of{size}", game="chess", evidence_stamp="first")
    truth, ids = rng.normal(1500, 300, size), [f"e{size}-{n}" for n in range(size)]
    engines = (
        Engine(id=id, name=id, pool=pool, command="./e", rating=rating, initial_rating=1500)
        for id, rating in zip(ids, truth.tolist(), strict=True)
    )
    Engine.objects.bulk_create(engines)
    pairs = {(w, b) for w, b in rng.integers(size, size=(50 * size, 2)).tolist() if w != b}
    scores = {(w, b): rng.multinomial(10, chances(truth[w] - truth[b], 0.3)) for w, b in pairs}
    ResultTally.objects.add_counts(
        {
            ("fit", ids[w], ids[b], ""): dict(zip(ResultTally.COUNTS, score.tolist(), strict=True))
            for (w, b), score in scores.items()
        }
    )
    PairTally.objects.add_counts({("rated", ids[w], ids[b]): {"scheduled": 10} for w, b in pairs})
    each = {"scheduled": 1000, "scheduled_white": 500}
    EngineTally.objects.add_counts({("rated", id): each for id in ids})
    return pool


def measure(options):
    token = accounts.make_token("bench", Role.VIEWER, actor=TESTER)
    client = Client(headers={"Host": "localhost", "Authorization": f"Token {token}"})
    root = User.objects.create_superuser("root")
    client.force_login(root, "django.contrib.auth.backends.ModelBackend")

    def view(address):
        assert client.get(address).status_code == 200, address

    for size, target in ((2000, 1), (5000, 5)):
        pool = make_pool(int(size * options.scale), np.random.default_rng(size))
        request = GamesRequest(2, pool=pool.name)
        suggesting = 1000 * seconds(lambda r=request: scheduling.suggest(r), 5)
        report(f"{size} engines with equal games: suggest 2", suggesting, "ms", at_most=size / 20)
        results = standings.evidence(pool, [""])
        starts = dict.fromkeys({*results.whites, *results.blacks}, 1500.0)
        report("  the fit", seconds(lambda r=results, s=starts: fit(r, s)), "s", at_most=target)
        report("  memory", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, "MB")
        for address in (
            f"/api/v1/leaderboard/?pool={pool}",
            f"/admin/registry/pool/{pool.pk}/change/",
            f"/admin/registry/engine/{results.whites[0]}/change/",
            "/admin/",
        ):
            standings.leaderboard(pool)
            view(address)
            Pool.objects.filter(pk=pool.pk).update(evidence_stamp=str(time.time()))
            spent = seconds(lambda a=address: view(a))
            report(f"  {address}, when it needs a new fit", spent, "s", at_most=1)
            while any(t.daemon for t in threading.enumerate()):
                time.sleep(0.2)
