"""Tells how far a migration has come, if there are enough games for it to take a while."""

import sys

from django.db import migrations
from django.db.models import Max

MANY_GAMES = 50_000


def last_match(apps):
    return apps.get_model("matches", "Match").objects.aggregate(last=Max("pk", default=0))["last"]


def tell(apps, text):
    if last_match(apps) >= MANY_GAMES:
        print(text, file=sys.stderr, flush=True)


def step(text):
    """Return an operation that announces the ones after it."""
    return migrations.RunPython(lambda apps, _schema_editor: tell(apps, text))
