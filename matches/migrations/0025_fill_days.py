"""Dates the imported games by their Date tags, and counts the fitted games of each day."""

import re
from collections import defaultdict
from itertools import islice

from django.db import migrations
from django.db.models import Count, DateField, Q
from django.db.models.functions import Cast, Coalesce

from registry.inputs import dates

from . import _progress

DATE_TAG = re.compile(r'\[\s*Date\s*"([^"]*)"')
PAGE = 900


def date_imports(Match):
    imported, last = Match.objects.filter(kind="imported").order_by("pk"), 0
    while page := list(imported.filter(pk__gt=last).values_list("pk", "record__given_pgn")[:PAGE]):
        by_day = defaultdict(list)
        for last, record in page:
            if (tag := DATE_TAG.search(record or "")) and (day := dates.stated(tag[1])):
                by_day[day].append(last)
        for day, ids in by_day.items():
            Match.objects.filter(pk__in=ids).update(played_on=day)


def count_days(Match, DayTally):
    fitted = Match.objects.filter(
        Q(stage=None) | Q(stage__in_fit=True), status="completed", evidence=True, exclusion=""
    )
    day = Coalesce("played_on", Cast(Coalesce("reported_at", "scheduled_at"), DateField()))
    rows = fitted.values("pool_id", "white", "black", "rating_list", day=day).annotate(
        white_wins=Count("pk", filter=Q(result="white")),
        draws=Count("pk", filter=Q(result="draw")),
        black_wins=Count("pk", filter=Q(result="black")),
    )
    remaining = rows.iterator()
    while page := list(islice(remaining, PAGE)):
        DayTally.objects.bulk_create(DayTally(**row) for row in page)


def forward(apps, _schema_editor):
    Match = apps.get_model("matches", "Match")
    _progress.tell(apps, "Dating the games.")
    date_imports(Match)
    count_days(Match, apps.get_model("matches", "DayTally"))


class Migration(migrations.Migration):
    dependencies = [("matches", "0024_days_and_aliases")]

    operations = [migrations.RunPython(forward)]
