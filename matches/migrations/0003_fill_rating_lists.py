"""Puts stored games into their rating lists, and chooses anew which of them the fits use.

The rules are written out here as they stand at this migration, so that later code cannot change
what it does.
"""

import hashlib
import json
import re
from collections import defaultdict
from decimal import Decimal
from itertools import groupby, islice
from operator import itemgetter

from django.db import migrations
from django.db.models import Count, Q

VALID = ("reported", "completed")
STANDARD_BOARD = "Standard - Turn Zero"
DEFAULTS = {
    "movetime": None,
    "tc": None,
    "nodes": None,
    "depth": None,
    "max_actions": 500,
    "chess960": False,
    "draw_score": None,
    "draw_moves": 1,
    "draw_after": 0,
    "resign_score": None,
    "resign_moves": 1,
    "resign_twosided": False,
}
LIMITS = ("movetime", "tc", "nodes", "depth")


def chunks(values):
    remaining = iter(values)
    while chunk := list(islice(remaining, 900)):
        yield chunk


def update(model, ids, **values):
    for chunk in chunks(ids):
        model.objects.filter(pk__in=chunk).update(**values)


def digest(*parts):
    hashed = hashlib.blake2b("\0".join(parts).encode(), digest_size=8).digest()
    return int.from_bytes(hashed, signed=True)


def list_key(pool, conditions, opening):
    deciding = {}
    for name, default in DEFAULTS.items():
        rule = name.partition("_")[0]
        if rule in ("draw", "resign") and conditions.get(f"{rule}_score") is None:
            continue
        if pool.game == "custom" and f"{{{name}}}" not in pool.controller:
            continue
        if conditions.get(name, default) != default:
            deciding[name] = conditions[name]
    if pool.game not in ("chess", "custom") and (name := board(opening)) != STANDARD_BOARD:
        deciding["board"] = name
    return json.dumps(deciding, separators=(",", ":"))


def board(opening):
    tags = {name.lower(): value for name, value in re.findall(r'\[(\w+)\s+"([^"]*)"\]', opening)}
    if "board" not in tags and not re.search(r":\d+:[wb]\]", opening):
        return STANDARD_BOARD
    name = tags.get("board", "Custom")
    if name.startswith("Custom") or name in ("Even", "Odd"):
        return f"Custom {tags.get('size', '8x8')}"[:100]
    return name[:100]


def own_key(apps, pool):
    conditions = dict(pool.conditions)
    if not conditions.keys() & LIMITS:
        conditions["movetime"] = 1000
    pages = apps.get_model("registry", "BookPage").objects
    page = pages.filter(book=conditions.get("book") or 0, number=0).first()
    return list_key(pool, conditions, page.openings[0] if page else "")


def spell_clocks_alike(apps, _schema_editor):
    def plain(number):
        return f"{Decimal(number or 0).normalize():f}"

    for label in ("registry.Pool", "matches.Run", "matches.Batch"):
        model, respelled = apps.get_model(label), defaultdict(list)
        clocked = model.objects.filter(conditions__has_key="tc")
        for pk, conditions in clocked.values_list("pk", "conditions").iterator():
            moves, slash, rest = conditions["tc"].rpartition("/")
            seconds, _, increment = rest.partition("+")
            tc = f"{moves}{slash}{plain(seconds)}+{plain(increment)}".removesuffix("+0")
            if tc != conditions["tc"]:
                respelled[json.dumps(conditions | {"tc": tc})].append(pk)
        for conditions, ids in respelled.items():
            update(model, ids, conditions=json.loads(conditions))


def assign_lists(apps, _schema_editor):
    Batch, Match = apps.get_model("matches", "Batch"), apps.get_model("matches", "Match")
    for pool in apps.get_model("registry", "Pool").objects.all():
        batches = defaultdict(list)
        stated = Batch.objects.filter(pool=pool, conditions__isnull=False)
        for pk, conditions in stated.values_list("pk", "conditions").iterator():
            batches[json.dumps(conditions, sort_keys=True)].append(pk)
        for text, ids in batches.items():
            conditions = json.loads(text)
            for some in chunks(ids):
                games = Match.objects.filter(batch__in=some).exclude(result="")
                if pool.game in ("chess", "custom"):
                    games.update(rating_list=list_key(pool, conditions, ""))
                    continue
                by_list = defaultdict(list)
                for pk, opening in games.values_list("pk", "opening"):
                    by_list[list_key(pool, conditions, opening)].append(pk)
                for key, members in by_list.items():
                    update(Match, members, rating_list=key)


def free_stubs(apps, _schema_editor):
    """An imported record of under ten plies is no repeat."""
    Match = apps.get_model("matches", "Match")
    repeated = Match.objects.filter(batch__kind="import", repeat=True)
    stubs = []
    for pk, record in repeated.values_list("pk", "record__pgn").iterator():
        moves = re.sub(r"^\s*\[.*$|\{[^{}]*\}|;.*$", " ", record or "", flags=re.MULTILINE)
        if len(re.findall(r"[a-h][1-8](?![a-hx])|[O0]-[O0](?:-[O0])?|--|Z0", moves)) < 10:
            stubs.append(pk)
    update(Match, stubs, fingerprint=None, repeat=False, evidence=True)


def fingerprint_controller_games(apps, _schema_editor):
    Match, Output = apps.get_model("matches", "Match"), apps.get_model("matches", "ControllerOutput")
    beside_the_moves = re.compile(
        r'^\[\w+ ".*$|\{[^{}]*\}|(?<!\S)(?:1-0|0-1|1/2-1/2)(?!\S)[\s\S]*', re.MULTILINE
    )
    members, outputs = defaultdict(list), defaultdict(set)
    games = Match.objects.filter(pool__game="custom", status__in=VALID).values_list(
        "pk", "white", "black", "opening", "rating_list", "fault", "result", "reason", "worker",
        "record__pgn", "pool__controller",
    )  # fmt: skip
    for *game, result, reason, worker, record, controller in games.iterator():
        pk, *players, rating_list, fault = game
        text = (record or "").strip()
        if re.match(r'\[\w+ "', text):
            text = beside_the_moves.sub("", text)
        if moves := " ".join(text.split()):
            members[digest(*players, result, moves)].append(pk)
        elif worker:
            key = digest(*players, rating_list, fault, controller)
            members[key].append(pk)
            outputs[key].add(digest(result, reason))
    for key, ids in members.items():
        if len(outputs.get(key, ())) < 2:
            update(Match, ids, fingerprint=key)
    Output.objects.bulk_create(
        Output(key, min(seen) if len(seen) == 1 else None) for key, seen in outputs.items()
    )


def choose_evidence(apps, _schema_editor):
    """Every gate counts, and each list uses the first game of a kind that is not excluded."""
    Match = apps.get_model("matches", "Match")
    completed = Match.objects.filter(status="completed")
    completed.filter(batch__kind="gate").update(evidence=True)
    own = {pool.pk: own_key(apps, pool) for pool in apps.get_model("registry", "Pool").objects.all()}
    games = completed.filter(fingerprint__isnull=False).order_by("fingerprint", "pk")
    columns = ("pk", "pool", "rating_list", "batch__rated", "batch__kind", "exclusion", "evidence")
    wrong, repeats = {True: [], False: []}, []
    for _, twins in groupby(games.values_list("fingerprint", *columns).iterator(), itemgetter(0)):
        taken = set()
        for n, (_, pk, pool, rating_list, rated, kind, exclusion, evidence) in enumerate(twins):
            if n:
                repeats.append(pk)
            if exclusion or not (rated or kind != "games"):
                continue
            key = rating_list or own[pool]
            if evidence != (key not in taken):
                wrong[not evidence].append(pk)
            taken.add(key)
    for evidence, ids in wrong.items():
        update(Match, ids, evidence=evidence)
    for some in chunks(repeats):
        Match.objects.filter(pk__in=some, pool__game="custom").update(repeat=True)


def count_results(apps, _schema_editor):
    Match, Tally = apps.get_model("matches", "Match"), apps.get_model("matches", "ResultTally")
    for name in ("PairTally", "EngineTally"):
        apps.get_model("matches", name).objects.filter(ledger="fit").delete()
    ledgers = {
        "rated": Q(batch__rated=True, status="completed"),
        "unrated": Q(batch__rated=False, status__in=VALID) & ~Q(batch__kind="import"),
        "imported": Q(batch__kind="import", status="completed"),
        "fit": Q(evidence=True, exclusion="", status="completed"),
    }
    counts = {
        column: Count("pk", filter=Q(result=result))
        for column, result in (("white_wins", "white"), ("draws", "draw"), ("black_wins", "black"))
    }
    for ledger, members in ledgers.items():
        pairs = Match.objects.filter(members).values("white_id", "black_id", "rating_list")
        for some in chunks(list(pairs.annotate(**counts))):
            Tally.objects.bulk_create(Tally(ledger=ledger, **row) for row in some)


def complete_gates(apps, _schema_editor):
    Match, Reign = apps.get_model("matches", "Match"), apps.get_model("registry", "Reign")
    for gate in apps.get_model("matches", "Gate").objects.select_related("run__pool", "batch"):
        reigns = Reign.objects.filter(pool=gate.run.pool).order_by("pk")
        so_far = set(reigns.filter(since__lte=gate.run.created_at).values_list("engine", flat=True))
        gate.for_title = not so_far or gate.champion_id in so_far
        gate.crowned = reigns.filter(cause__startswith=f"Won gate {gate.pk} ").exists()
        passed_over = "The title does not move" in gate.reason
        held = f"move: {gate.candidate_id} holds it" in gate.reason
        gate.overtaken = gate.for_title and passed_over and not held
        if gate.batch.status == "open" and (gate.run.pool.game == "custom" or not gate.test):
            # Its games are counted again, because its repeats now count differently.
            gate.counted, gate.trace = {}, []
        games = sum(gate.counted.get(name, 0) for name in ("wins", "draws", "losses"))
        forfeits = Match.objects.filter(batch=gate.batch, slot__lt=games, status__in=VALID)
        for role, engine in (("candidate", gate.candidate_id), ("champion", gate.champion_id)):
            own = Q(white=engine, fault="white") | Q(black=engine, fault="black")
            gate.counted[f"{role}_forfeits"] = forfeits.filter(own).count()
        gate.save()


class Migration(migrations.Migration):
    dependencies = [("matches", "0002_rating_lists")]

    operations = [
        migrations.RunPython(spell_clocks_alike),
        migrations.RunPython(assign_lists),
        migrations.RunPython(free_stubs),
        migrations.RunPython(fingerprint_controller_games),
        migrations.RunPython(choose_evidence),
        migrations.RunPython(count_results),
        migrations.RunPython(complete_gates),
    ]
