"""Moves tests, tunings and imports from batches into runs and stages.

The rules are written out here as they stand at this migration.
"""

import json
import re
from collections import defaultdict
from importlib import import_module
from itertools import groupby
from operator import itemgetter
from uuid import uuid4

from django.db import migrations
from django.db.models import Case, Count, F, Max, OuterRef, Q, Subquery, Value, When

from matches.migrations import _progress

lists = import_module("matches.migrations.0014_lists_of_imported_games")

VALID = ("reported", "completed")
NOUNS = {"gate": "gate", "compare": "comparison", "tune": "tuning"}
NUMBERED = re.compile(r"\b(gate|comparison|tuning) ([0-9]+)\b", re.IGNORECASE)
GAMES_AT_ONCE = 100_000
STANDARD_K = 32
UNRATED = Q(kind__in=("unrated", "fitted"), altered=False, status__in=VALID, exclusion="")
IN_FIT = Q(evidence=True, exclusion="") & (Q(stage=None) | Q(stage__in_fit=True))
LEDGERS = {
    "fit": IN_FIT & Q(status="completed"),
    "unrated": UNRATED,
    "repeated": UNRATED & Q(repeat=True),
}
RESULTS = {"white_wins": "white", "draws": "draw", "black_wins": "black"}


class Tables:
    def __init__(self, apps):
        self.apps = apps
        self.groups = []
        """The IDs of each stage's or import's batches, with the new fields of their matches."""
        self.names = {}
        """The new name of each test, by its old one."""

    def __getattr__(self, model):
        return self.apps.get_model("matches", model).objects

    def of(self, app, model):
        return self.apps.get_model(app, model).objects


def forward(apps, _schema_editor):
    db = Tables(apps)
    for gate in db.Gate.select_related("run").order_by("pk").iterator(100):
        move_test(db, gate)
    for tuning in db.Tuning.select_related("run").order_by("pk").iterator(100):
        move_tuning(db, tuning)
    move_imports(db)
    rename_tests(db)
    move_games(db)
    _progress.tell(apps, "Step 4 of 7: completing the games of tests.")
    complete_games(db)
    _progress.tell(apps, "Step 5 of 7: counting the results.")
    count_results(db)


def renumber(db, run, old_number):
    noun = NOUNS[run.kind]
    db.names[f"{noun} {old_number}"] = run.pk
    run.description = f"{run.description} (formerly {noun} {old_number})".strip()
    run.save()


def move_test(db, gate):
    run, batches = gate.run, list(db.Batch.filter(run=gate.run_id).order_by("pk"))
    own = {*gate.earlier_batches, gate.batch_id}
    latest = {
        "rule": {n: getattr(gate, n) for n in ("games", "threshold", "stop_early", "test")},
        "conditions": run.conditions,
        "alteration": gate.alteration,
        # The results of an aborted test were discarded.
        "score": {} if run.status == "aborted" else gate.counted,
        "trace": [] if run.status == "aborted" else gate.trace,
    }
    earlier, crashes = [batch for batch in batches if batch.pk not in own], [0, 0]
    for number, old in enumerate([*gate.passed_stages, latest, *gate.next_stages], 1):
        stage = new_stage(db, gate, number, old, crashes)
        if old is latest:
            stage.slots, its_batches = gate.slots, [batch for batch in batches if batch.pk in own]
            if gate.earlier_batches and not gate.asked_games:
                stage.asked_games = None
        elif number <= len(gate.passed_stages):
            stage.slots, its_batches = stage.counted, take_batches(db, earlier)
        else:
            stage.status, stage.book_id, stage.dealt = "queued", old["book_id"], old["dealt"]
            stage.save()
            continue
        last = its_batches[-1]
        stage.in_fit = last.status != "open" and not last.passed
        before_extension = db.Match.filter(batch__in=its_batches[:-1])
        stage.last_final_match = before_extension.aggregate(last=Max("pk", default=0))["last"]
        place(db, stage, its_batches, "unrated" if old["alteration"] else "fitted")
        score = stage.state
        crashes = [n + score.get(f"{side}_crashes", 0) for n, side in zip(crashes, ("new", "base"))]
    run.verdict, run.reason = gate.verdict, gate.reason
    if batches[-1].k_factor != STANDARD_K:
        run.k_factor = batches[-1].k_factor
    db.RatingChange.filter(batch__in=batches).update(gate=run, batch=None)
    renumber(db, run, gate.pk)


def new_stage(db, gate, number, old, crashes):
    rule, changed = old["rule"], old["alteration"]
    settings = {"allow_forfeits": gate.allow_forfeits, "earlier_crashes": crashes}
    for role, engine in (("new", gate.candidate_id), ("base", gate.champion_id)):
        settings[role] = {"engine": engine, "role": "", "options": [], "odds": None, "tuned": []}
        if changed:
            settings[role] |= {"role": role, "options": changed[f"{role}_options"]}
    if changed:
        settings["new"]["odds"] = changed["odds"]
    if rule["test"]:
        method, settings["sprt"] = "sprt", rule["test"]
    elif rule["threshold"]:
        method = "fixed"
        settings |= {"threshold": rule["threshold"], "stop_early": rule["stop_early"]}
    else:
        method = "count"
    score = {
        name.replace("candidate_", "new_").replace("champion_", "base_"): value
        for name, value in old["score"].items()
    }
    return db.Stage.model(
        pool_id=gate.run.pool_id,
        run=gate.run,
        number=number,
        conditions=old["conditions"],
        engines=list(dict.fromkeys((gate.candidate_id, gate.champion_id))),
        method=method,
        settings=settings,
        state=score,
        trace=old["trace"],
        games=rule["games"],
        asked_games=gate.asked_games[number - 1] if gate.asked_games else rule["games"],
        counted=sum(score.get(name, 0) for name in ("wins", "draws", "losses")),
    )


def take_batches(db, batches):
    """Remove and return the batches of a passed stage. It has several if it was extended.

    Each stage has one game in slot 0. It is in a later batch if no pair counted before that.
    """

    def begins(batch):
        return db.Match.filter(batch=batch, slot=0).exists()

    taken = [batches.pop(0)]
    while batches and not (begins(batches[0]) and any(map(begins, taken))):
        taken.append(batches.pop(0))
    return taken


def place(db, stage, batches, kind):
    """Save a stage that has begun, which takes the place of these batches."""
    last = batches[-1]
    stage.status, stage.book_id, stage.dealt = last.status, last.book_id, last.dealt
    stage.save()
    fields = {"run": stage.run_id, "stage": stage.pk, "kind": kind}
    db.groups.append(([batch.pk for batch in batches], fields))


def move_tuning(db, tuning):
    run = tuning.run
    stage = db.Stage.model(
        pool_id=run.pool_id,
        run=run,
        number=1,
        conditions=run.conditions,
        engines=[tuning.engine_id],
        method="spsa",
        settings={"engine": tuning.engine_id, "parameters": tuning.listed, "seed": run.seed},
        state={"values": tuning.values},
        trace=[point for point in tuning.path if point[0]],
        games=run.games,
        asked_games=run.games,
        slots=tuning.slots,
        counted=tuning.counted,
    )
    place(db, stage, list(db.Batch.filter(run=run).order_by("pk")), "unrated")
    renumber(db, run, tuning.pk)


def move_imports(db):
    """Make a run for each name of a file. Nothing tells two files of one name apart."""
    files, with_bare_results = defaultdict(list), defaultdict(list)
    batches = db.Batch.filter(kind="import").order_by("pk")
    counts = {"games": Count("matches"), "with_origin": Count("matches__origin")}
    for batch in batches.annotate(**counts, last=Max("matches")):
        files[batch.pool_id, batch.note.removeprefix("imported from ")].append(batch)
    pools = dict(db.of("registry", "Pool").values_list("pk", "name"))
    for (pool, name), batches in files.items():
        logged = db.of("registry", "Event").filter(
            action="import", subject=f"pool {pools[pool]}", detail__startswith=f"{name}: "
        )
        actors = list(logged.order_by("pk").values_list("actor", flat=True))
        games = sum(batch.games for batch in batches)
        run = db.Run.create(
            pool_id=pool,
            kind="import",
            status="finished",
            description=name,
            notes=[f"It holds {len(actors)} imports of files with this name."] * (len(actors) > 1),
            rated=False,
            conditions={},
            started_by=actors[0] if actors else "unknown",
            created_at=batches[0].created_at,
            ended_at=batches[-1].closed_at,
            **dict.fromkeys(("games", "booked", "played"), games),
        )
        # The log does not say which earlier import held the bare results that this one passed over.
        if not actors or logged.filter(detail__contains="imported before").exists():
            for earlier in with_bare_results[pool]:
                link = {"digest": f"{run.pk} extends {earlier.pk}", "extends": earlier}
                db.Import.create(pool_id=pool, name="", run=run, **link)
        if any(batch.games > batch.with_origin for batch in batches):
            with_bare_results[pool].append(run)
        logged.update(subject=f"import {run.pk}")
        contents = db.Import.filter(pool=pool, name=name)
        contents.update(run=run)
        # Only a file's last game can have been cut short, so the latest batches matter most.
        for pk, batch in zip(list(contents.order_by("-pk").values_list("pk")), reversed(batches)):
            db.Import.filter(pk__in=pk).update(last_match=batch.last)
        db.groups.append(([batch.pk for batch in batches], {"run": run.pk, "kind": "imported"}))
    # A file that added no games has no run, so nothing would forget it when its games are undone.
    # The old tool's database has no run either, but its import is in the log.
    logged = list(db.of("registry", "Event").filter(action="import").values_list("detail"))
    for name in set(db.Import.filter(run=None).values_list("name", flat=True)):
        if not any(f"{name}: " in detail for (detail,) in logged):
            db.Import.filter(run=None, name=name).delete()


def rename_tests(db):
    """Put the new numbers wherever the arena wrote the old ones. People's words are left alone."""

    def new_name(found):
        number = db.names.get(found[0].lower())
        return f"{found[1]} {number}" if number else f"{found[1]} (formerly {found[2]}, removed)"

    def rewrite(rows, field, change=lambda text: NUMBERED.sub(new_name, text)):
        for pk, old in list(rows.values_list("pk", field)):
            if (new := change(old)) != old:
                rows.model.objects.filter(pk=pk).update(**{field: new})

    runs = {f"batch {pk}": fields["run"] for ids, fields in db.groups for pk in ids}
    events, replies = db.of("registry", "Event"), db.of("arena", "Reply")
    named = Q(subject__regex=f"^({'|'.join(NOUNS.values())}) [0-9]+$")
    rewrite(events.filter(named), "subject")
    rewrite(replies.filter(named), "subject")
    rewrite(replies.exclude(body=None), "body", lambda body: renumbered(body, runs))
    rewrite(db.of("registry", "Reign").filter(cause__startswith="Won gate "), "cause")
    rewrite(db.Run.filter(follows_gate__isnull=False), "description")
    tests = db.Run.filter(kind__in=NOUNS)
    rewrite(tests, "notes", lambda notes: [NUMBERED.sub(new_name, note) for note in notes])
    waiting = db.of("registry", "Notification").all()
    rewrite(waiting.filter(page__startswith="matches/"), "title")
    for old, number in db.names.items():
        page = f"matches/{old.replace(' ', '/')}"
        waiting.filter(page=page).update(page=f"matches/run/{number}")
    # What people did to a test's batch, such as aborting it, belongs to the history of its run.
    routine = ("batch finalized", "batch cancelled")
    for event in events.filter(subject__startswith="batch ").exclude(action__in=routine):
        if event.subject in runs:
            event.detail = f"{event.subject}: {event.detail}".removesuffix(": ")
            event.subject = f"run {runs[event.subject]}"
            event.save()


def renumbered(body, batches):
    """Change the answer that is kept for a repeated claim, or request to start a test."""
    if not isinstance(body, dict):
        return body
    if "run_id" in body and body.keys() & {"stages", "path"}:
        body = body | {"id": body["run_id"]}
    return body | {"batch_id": None} if f"batch {body.get('batch_id')}" in batches else body


def move_games(db):
    total, done, told = db.Match.count(), 0, -1

    def count(games):
        nonlocal done, told
        done += games
        if (tenths := 10 * done // max(total, 1)) > told:
            told = tenths
            _progress.tell(
                db.apps, f"Step 3 of 7: moving games to their runs, {done:,} of {total:,}."
            )

    count(0)
    for batches, fields in db.groups:
        for batch in batches:
            count(db.Match.filter(batch=batch).update(batch=None, **fields))
    own = db.Batch.filter(pk=OuterRef("batch"))
    kind = Case(
        When(rated=True, then=Value("rated")),
        When(kind="rating", then=Value("fitted")),
        default=Value("unrated"),
    )
    fields = {"run": Subquery(own.values("run")), "kind": Subquery(own.values(of_games=kind))}
    for first in range(0, _progress.last_match(db.apps) + 1, GAMES_AT_ONCE):
        some = db.Match.filter(pk__gte=first, pk__lt=first + GAMES_AT_ONCE)
        count(some.exclude(batch=None).update(**fields))


def complete_games(db):
    """A test's game is complete once it is reported, and its stage keeps it out of the fit."""
    repeats, not_evidence = find_twins(db)
    in_stages = db.Match.filter(stage__isnull=False, status__in=VALID)
    in_stages.filter(status="reported").update(status="completed", completed_at=F("reported_at"))
    in_stages.filter(kind="fitted", evidence=False).update(evidence=True)
    for ids, fields in ((repeats, {"repeat": True}), (not_evidence, {"evidence": False})):
        for some in lists.chunks(ids):
            db.Match.filter(pk__in=some).update(**fields)


def find_twins(db):
    """Return the reported games of tests that repeat another, and those that a list has already."""
    games = db.Match.filter(Q(status="completed") | Q(status="reported", stage__isnull=False))
    shared = games.values("fingerprint").annotate(games=Count("pk")).filter(games__gt=1)
    games = games.filter(fingerprint__in=shared.values("fingerprint"))
    columns = ("fingerprint", "pk", "status", "evidence", "exclusion", "kind", "stage", "pool")
    rows = games.order_by("fingerprint", "-evidence", "status", "pk")
    own = {pool.pk: lists.own_conditions(pool) for pool in db.of("registry", "Pool").all()}
    repeats, not_evidence = [], []
    for _, twins in groupby(rows.values_list(*columns, "rating_list").iterator(), itemgetter(0)):
        taken = set()
        for place, (_, pk, status, evidence, exclusion, kind, stage, pool, key) in enumerate(twins):
            if place and status == "reported":
                repeats.append(pk)
            if exclusion or not (evidence or (stage and kind == "fitted")):
                continue
            # Equal games have one board, so the other conditions tell their lists apart.
            conditions = json.loads(key or "{}")
            conditions.pop("board", None)
            rating_list = lists.as_key(conditions or own[pool])
            if rating_list in taken and not evidence:
                not_evidence.append(pk)
            taken.add(rating_list)
    return repeats, not_evidence


def count_results(db):
    db.ResultTally.all().delete()
    counts = {column: Count("pk", filter=Q(result=result)) for column, result in RESULTS.items()}
    for ledger, members in LEDGERS.items():
        pairs = db.Match.filter(members).values("white_id", "black_id", "rating_list")
        for some in lists.chunks(list(pairs.annotate(**counts))):
            db.ResultTally.bulk_create(db.ResultTally.model(ledger=ledger, **row) for row in some)
    db.of("registry", "Pool").update(evidence_stamp=uuid4().hex)


class Migration(migrations.Migration):
    dependencies = [("matches", "0018_stages"), ("arena", "0004_dismissals_probes_tests")]

    operations = [migrations.RunPython(forward)]
