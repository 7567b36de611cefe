"""Tests the results of a strength test by machine, and the marking of outliers."""

import random
from collections import Counter

from matches.selectors.machines import Machine, mark_outliers
from matches.services.queue.claiming import Claimant
from tests.matches.play import finish, take


def machine(rng, name, white_games, black_games, edge=0.0):
    """Return a `Machine` with random results, in which `edge` raises the new engine's chances.

    Without an edge, White wins 45% of the games and loses 5%, as with an unbalanced book.
    """
    chances = ([0.05 - edge / 9, 0.5 - edge, 0.45 + edge], [0.45 - edge, 0.5, 0.05 + edge])
    counts = zip(chances, (white_games, black_games), strict=True)
    return Machine(name, tuple(Counter(rng.choices([0, 0.5, 1], p, k=n)) for p, n in counts))


def outlier_hosts(machines):
    """Mark the outliers among `machines`, and return their host names."""
    mark_outliers(machines)
    return [one.host for one in machines if one.outlier]


def test_sound_machines_are_not_marked_even_if_they_played_more_of_one_colour():
    rng, sizes = random.Random(1), [(300, 100), (100, 300), (60, 60), (25, 20)]
    trials = (
        outlier_hosts([machine(rng, str(n), *s) for n, s in enumerate(sizes)]) for _ in range(300)
    )
    assert sum(map(bool, trials)) <= 2


def test_only_the_odd_machine_is_marked_although_it_is_the_busiest():
    rng = random.Random(1)
    odd, sound = machine(rng, "odd", 900, 900, 0.2), [machine(rng, n, 500, 500) for n in "abc"]
    assert outlier_hosts([odd, *sound]) == ["odd"]


def test_a_tests_json_has_each_machines_results(pool):
    run = pool.json("compare", "a", "b", "--games", 60, "--detach")["id"]
    for _ in range(20):
        finish(take(Claimant("big:1")), "a", time_factor=1.0)
        finish(take(Claimant("big:2")), "draw", time_factor=2.0)
    for _ in range(20):
        match = take(Claimant("small:7"))
        finish(match, "b", fault="white" if match.white_id == "a" else "black", termination="crash")
    done = pool("watch", run, "--json")
    big, small = done.json["machines"]
    assert "Machine small stands out." in done.err
    assert big == {"host": "big", "games": 40, "score": 0.75, "forfeits": 0, "nps": None} | {
        "time_factor": 1.5,
        "outlier": None,
    }
    assert (small["score"], small["forfeits"], small["time_factor"]) == (0, 20, None)
    assert small["outlier"] == "100.0% of its games are forfeits, and 0.0% elsewhere."
    assert pool.json("comparisons")[0]["machines"] is None
