"""Measures the time that a command takes before its first game starts and after its last ends."""

import statistics

from django.db.models import Max, Min

from matches.models import Match
from tests.benchmarks.tools import arena, report
from tests.support import AGENTS, program

TARGET = 0.6
"""The maximum for that overhead, in seconds."""


def around_games(command):
    """Run `command` for two games, and return its seconds outside them.

    That is its whole time, less the span from its first claim to its last result.
    """
    earlier = Match.objects.aggregate(last=Max("pk"))["last"] or 0
    whole = arena(*command, "--games", 2, "--jobs", 2, exits=(0, 3, 4)).seconds
    games = Match.objects.filter(pk__gt=earlier)
    first, last = games.aggregate(first=Min("started_at"), last=Max("reported_at")).values()
    return whole - (last - first).total_seconds()


def median(action, repeats):
    """Return the median of what `action` returns in `repeats` calls, after one warm-up call.

    The warm-up compiles modules, and lets the pool detect its game.
    """
    action()
    return statistics.median(action() for _ in range(repeats))


def measure(options):
    repeats = 3 * options.repeats
    arena("pool", "create", "four", "--game", "openspiel:connect_four")
    for what, pool, player, limit in (
        ("Stockfish", "default", ("--command", program("stockfish")), ("--depth", 1)),
        ("agents", "four", ("--agent", f"{AGENTS}:Instant"), ()),
    ):
        new, base = f"{pool}-new", f"{pool}-base"
        for id in (new, base):
            arena("register", id, "--pool", pool, *player)
        for command in (
            ("compare", new, base, *limit),
            ("gate", new, "--against", base, "--again", *limit),
            ("run", "--pool", pool, *limit),
        ):
            spent = median(lambda c=command: around_games(c), repeats)
            report(f"{command[0]} with {what}, around its games", spent, "s", at_most=TARGET)
    for command in (("pending",), ("leaderboard", "--pool", "default")):
        spent = median(lambda c=command: arena(*c).seconds, repeats)
        report(f"{command[0]}, the whole command", spent, "s")
