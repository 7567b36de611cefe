"""Takes the games of passed tests out of the fit, and brings tests and tallies up to date.

The rules are written out here as they stand at this migration.
"""

from itertools import islice
from uuid import uuid4

from django.db import migrations
from django.db.models import Count, Q

VALID = ("reported", "completed")
OUT_OF_TIME = ("time_forfeit", "timeout")
UNRATED = Q(batch__rated=False, batch__kind__in=("games", "gate"), status__in=VALID, exclusion="")
LEDGERS = {
    "fit": Q(evidence=True, exclusion="", status="completed"),
    "unrated": UNRATED,
    "repeated": UNRATED & Q(repeat=True),
}
RESULTS = {"white_wins": "white", "draws": "draw", "black_wins": "black"}


def chunks(values):
    remaining = iter(values)
    while chunk := list(islice(remaining, 900)):
        yield chunk


def mark_passed_batches(Batch, gate):
    """Every batch of a test's earlier stages has passed, and so have the others after a pass."""
    batches = Batch.objects.filter(run=gate.run_id)
    if gate.verdict not in ("promoted", "passed"):
        batches = batches.exclude(pk__in=[*gate.earlier_batches, gate.batch_id])
    batches.update(passed=True)


def complete_score(Match, gate):
    """Add the counts that the verdict of a test that can still go on now rests on."""
    score = gate.counted
    if not any(score.get(name) for name in ("repeats", "candidate_forfeits", "champion_forfeits")):
        return
    counted = score["wins"] + score["draws"] + score["losses"]
    games = Match.objects.filter(batch__in=[*gate.earlier_batches, gate.batch_id], status__in=VALID)
    columns = ("slot", "result", "fault", "termination", "fingerprint")
    rows = list(games.filter(slot__lt=counted).order_by("slot").values_list(*columns))
    score.update(candidate_crashes=0, champion_crashes=0, repeated=[0] * 3, gifted=[0] * 5)
    seen = set()
    for pair in zip(rows[::2], rows[1::2]):
        cell, repeats, is_gift = 0, 0, False
        for slot, result, fault, termination, fingerprint in pair:
            own = "black" if slot % 2 else "white"
            half_points = 1 if result == "draw" else 2 * (result == own)
            cell, is_gift = cell + half_points, is_gift or fault not in ("", own)
            if fault and termination not in OUT_OF_TIME:
                score["candidate_crashes" if fault == own else "champion_crashes"] += 1
            if fingerprint in seen:
                score["repeated"][half_points] += 1
                repeats += 1
            elif fingerprint is not None:
                seen.add(fingerprint)
        score["gifted"][cell] += is_gift and repeats < 2
    gate.save(update_fields=["counted"])


def count_results(Match, Tally):
    Tally.objects.all().delete()
    counts = {column: Count("pk", filter=Q(result=result)) for column, result in RESULTS.items()}
    for ledger, members in LEDGERS.items():
        pairs = Match.objects.filter(members).values("white_id", "black_id", "rating_list")
        for some in chunks(list(pairs.annotate(**counts))):
            Tally.objects.bulk_create(Tally(ledger=ledger, **row) for row in some)


def forward(apps, _schema_editor):
    Batch, Gate, Match, Tally = (
        apps.get_model("matches", name) for name in ("Batch", "Gate", "Match", "ResultTally")
    )
    for gate in Gate.objects.defer("trace", "passed_stages"):
        mark_passed_batches(Batch, gate)
        if gate.verdict in ("", "inconclusive"):
            complete_score(Match, gate)
    Gate.objects.filter(run__kind="gate").update(rating_games=True)
    Match.objects.filter(batch__passed=True, evidence=True).update(evidence=False)
    count_results(Match, Tally)
    apps.get_model("registry", "Pool").objects.update(evidence_stamp=uuid4().hex)


class Migration(migrations.Migration):
    dependencies = [("matches", "0015_passed_tests_and_rating_games")]

    operations = [migrations.RunPython(forward)]
