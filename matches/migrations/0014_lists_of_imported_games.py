"""Moves imported games into the rating lists of their records' time control and board.

The rules for a list's key are written out here as they stand at this migration.
"""

import json
from collections import defaultdict
from itertools import groupby, islice
from operator import itemgetter
from uuid import uuid4

from django.db import migrations
from django.db.models import Count, Q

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
LEDGERS = {
    "rated": Q(batch__rated=True, status="completed"),
    "unrated": Q(batch__rated=False, batch__kind__in=("games", "gate"), status__in=VALID),
    "imported": Q(batch__kind="import", status="completed"),
    "fit": Q(evidence=True, exclusion="", status="completed"),
}
RESULTS = {"white_wins": "white", "draws": "draw", "black_wins": "black"}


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
    has_board = game.is_5d and pool.game != "custom"
    board = pgn_records.board_of(game) if has_board else ""
    if limit := time_tags.stated_limit(game.tags):
        rest = {name: value for name, value in own.items() if name not in LIMITS}
        return as_key(dict([limit]) | rest | ({"board": board} if board else {}))
    return as_key({"board": board or pgn_records.STANDARD_BOARD}) if has_board else ""


def move_games(Match, pool, own):
    """Return whether any game has moved."""
    tagged = Q()
    for tag in ("TimeControl", "[Board", "[Timeline", ":w]"):
        tagged |= Q(record__pgn__contains=tag)
    # A game that the arena scheduled has each side's options. The old tool's has only a seed.
    from_old_tool = Q(setup__white__has_key="seed") & ~Q(setup__white__has_key="options")
    imported = Match.objects.filter(Q(batch__kind="import") | from_old_tool, tagged)
    imported = imported.filter(pool=pool, rating_list="", status__in=VALID)
    members = defaultdict(list)
    for pk, record in imported.values_list("pk", "record__pgn").iterator():
        if key := key_of(record, pool, own):
            members[key].append(pk)
    for key, ids in members.items():
        for some in chunks(ids):
            Match.objects.filter(pk__in=some).update(rating_list=key)
    return bool(members)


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


def count_results(Match, Tally, pool):
    Tally.objects.filter(white__pool=pool, ledger__in=LEDGERS).delete()
    counts = {column: Count("pk", filter=Q(result=result)) for column, result in RESULTS.items()}
    for ledger, members in LEDGERS.items():
        pairs = Match.objects.filter(members, pool=pool).values("white_id", "black_id", "rating_list")
        for some in chunks(list(pairs.annotate(**counts))):
            Tally.objects.bulk_create(Tally(ledger=ledger, **row) for row in some)


def file_imported_games(apps, _schema_editor):
    Match, Tally = apps.get_model("matches", "Match"), apps.get_model("matches", "ResultTally")
    for pool in apps.get_model("registry", "Pool").objects.all():
        own = own_conditions(pool)
        if move_games(Match, pool, own):
            use_one_twin_in_each_list(Match, pool, own)
            count_results(Match, Tally, pool)
            pool.evidence_stamp = uuid4().hex
            pool.save(update_fields=["evidence_stamp"])


class Migration(migrations.Migration):
    dependencies = [
        ("matches", "0013_latest_runs_and_faults"),
        ("registry", "0009_overlap_by_default"),
    ]

    operations = [migrations.RunPython(file_imported_games)]
