"""Brings stored pools and the sample engines to what new ones are given."""

import shlex

from django.db import migrations

LIMITS = ("movetime", "tc", "nodes", "depth")


def set_limits(apps, _schema_editor):
    Event, Pool = apps.get_model("registry", "Event"), apps.get_model("registry", "Pool")
    old_tool = Event.objects.filter(action="import", detail__regex=r": Imported [0-9,]+ engines?, ")
    from_old_tool = set(old_tool.values_list("subject", flat=True))
    for pool in Pool.objects.all():
        conditions = pool.conditions
        if f"pool {pool.name}" in from_old_tool and not conditions.keys() & LIMITS:
            conditions["movetime"] = 1000
        # A first run gave a custom pool this limit, though its controller was never told.
        unseen = pool.game == "custom" and "{movetime}" not in pool.controller
        if unseen and conditions.get("movetime") == 1000:
            del conditions["movetime"]
        pool.save(update_fields=["conditions"])


def untrack_the_demos_python(apps, _schema_editor):
    Engine = apps.get_model("registry", "Engine")
    for engine in Engine.objects.filter(pool__name="demo", command__contains=" -m runner.bots "):
        engine.untracked = shlex.split(engine.command)[:1]
        engine.save(update_fields=["untracked"])


class Migration(migrations.Migration):
    dependencies = [("registry", "0002_pins")]

    operations = [migrations.RunPython(set_limits), migrations.RunPython(untrack_the_demos_python)]
