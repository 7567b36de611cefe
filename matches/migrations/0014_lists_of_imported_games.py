"""Moves imported games into the rating lists of their records' time control and board.

In their pools, 5D games that were reported by hand go to their board too.
The rules for a list's key are written out here as they stand at this migration. Migration 0016,
which is part of the same release, counts the results of every list again.
"""

import json
from collections import defaultdict
from itertools import groupby, islice
from operator import itemgetter

from django.db import migrations
from django.db.models import Count

from registry.formats import pgn_records, time_tags

LIMITS = ("movetime", "tc", "nodes", "depth")
DEFAULTS = {
    **dict.fromkeys(LIMITS),
    "max_actions": 500,
    "chess960": False,
    "variant": "standard",
    "syzygy_pieces": 0,
    "draw_score": None,
    "draw_moves": 1,
    "draw_after": 0,
    "resign_score": None,
    "resign_moves": 1,
    "resign_twosided": False,
}
VALID = ("reported", "completed")


def chunks(values):
    remaining = iter(values)
    while chunk := list(islice(remaining, 900)):
        yield chunk


def as_key(conditions):
    return json.dumps(conditions, separators=(",", ":"))


def own_conditions(pool):
    """Return the deciding conditions of the pool's own list, without its board."""
    conditions = {name: value for name, value in pool.conditions.items() if value is not None}
    if not conditions.keys() & LIMITS:
        conditions["movetime"] = 1000
    deciding = {}
    for name, default in DEFAULTS.items():
        rule = name.partition("_")[0]
        if rule in ("draw", "resign") and f"{rule}_score" not in conditions:
            continue
        if pool.game == "custom" and f"{{{name}}}" not in pool.controller:
            continue
        if conditions.get(name, default) != default:
            deciding[name] = conditions[name]
    return deciding


def key_of(record, pool, own):
    """Return the key that a record's tags call for. It is empty if they state nothing."""
    if not (game := pgn_records.only_game(record)):
        return ""
    board = None if pool.game == "custom" else pgn_records.stated_board(game)
    if not (limit := time_tags.stated_limit(game.tags)):
        return as_key({"board": board}) if board else ""
    conditions = dict([limit]) | {name: value for name, value in own.items() if name not in LIMITS}
    if board not in (None, pgn_records.STANDARD_BOARD):
        conditions["board"] = board
    return as_key(conditions)


def board_key_of(record):
    board = pgn_records.stated_board(pgn_records.only_game(record))
    return as_key({"board": board}) if board else ""


def move(Match, games, key_of_record):
    """Give each game the key of its record, and return how many have moved."""
    members = defaultdict(list)
    for pk, record in games.values_list("pk", "record__pgn").iterator():
        if key := key_of_record(record or ""):
            members[key].append(pk)
    for key, ids in members.items():
        for some in chunks(ids):
            Match.objects.filter(pk__in=some).update(rating_list=key)
    return sum(map(len, members.values()))


def move_games(Match, pool, own):
    """Return whether any game has moved."""
    games = Match.objects.filter(pool=pool, status__in=VALID)
    unstated = games.filter(rating_list="")
    moved = move(Match, unstated.filter(batch__kind="import"), lambda pgn: key_of(pgn, pool, own))
    if pool.game in ("", "5dchess"):
        # These are the old tool's games, and those that were reported without conditions.
        reported = unstated.exclude(batch__kind="import")
        moved += move(Match, reported, board_key_of)
        boards = games.filter(evidence=True, exclusion="", rating_list__startswith='{"board":')
        boards = boards.values_list("rating_list").annotate(games=Count("pk"))
        if commonest := boards.order_by("-games", "rating_list").first():
            reported.filter(opening="").update(rating_list=commonest[0])
    return bool(moved)


def use_one_twin_in_each_list(Match, pool, own):
    """Equal games that are now in different lists no longer repeat each other in a fit."""
    games = Match.objects.filter(pool=pool, status="completed", exclusion="")
    games = games.exclude(fingerprint=None).order_by("fingerprint", "-evidence", "pk")
    columns = ("fingerprint", "pk", "rating_list", "evidence", "batch__rated", "batch__kind")
    changed = {True: [], False: []}
    for _, twins in groupby(games.values_list(*columns).iterator(), itemgetter(0)):
        if len(twins := list(twins)) == 1:
            continue
        taken = set()
        for _, pk, key, evidence, rated, kind in twins:
            if evidence or rated or kind == "import":
                # Equal games have one board, so the other conditions tell their lists apart.
                conditions = json.loads(key or "{}")
                conditions.pop("board", None)
                rating_list = as_key(conditions or own)
                if evidence == (rating_list in taken):
                    changed[not evidence].append(pk)
                taken.add(rating_list)
    for evidence, ids in changed.items():
        for some in chunks(ids):
            Match.objects.filter(pk__in=some).update(evidence=evidence)


def file_imported_games(apps, _schema_editor):
    Match = apps.get_model("matches", "Match")
    with_imports = apps.get_model("matches", "Import").objects.values("pool")
    for pool in apps.get_model("registry", "Pool").objects.filter(pk__in=with_imports):
        own = own_conditions(pool)
        if move_games(Match, pool, own):
            use_one_twin_in_each_list(Match, pool, own)


class Migration(migrations.Migration):
    dependencies = [
        ("matches", "0013_latest_runs_and_faults"),
        ("registry", "0009_overlap_by_default"),
    ]

    operations = [migrations.RunPython(file_imported_games)]
