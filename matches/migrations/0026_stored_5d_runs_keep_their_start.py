from django.db import migrations


def keep_start(apps, _schema_editor):
    """5D games without a book began at the start position. A stored run goes on like that."""
    for name in ("Run", "Stage", "Batch"):
        model = apps.get_model("matches", name)
        rows = model.objects.filter(pool__game="5dchess", conditions__isnull=False)
        changed = [
            model(pk=pk, conditions=conditions | {"no_book": True})
            for pk, conditions in rows.values_list("pk", "conditions")
            if conditions and not conditions.get("book")
        ]
        model.objects.bulk_update(changed, ["conditions"], batch_size=200)


def reopen_waiting_batches(apps, _schema_editor):
    """A batch that has no conditions yet gets them, and its seeds, when it is first played."""
    waiting = apps.get_model("matches", "Batch").objects.filter(conditions__isnull=True)
    waiting.filter(pool__game="5dchess", status="open", book=None).update(dealt=False)


class Migration(migrations.Migration):
    dependencies = [("matches", "0025_fill_days")]

    operations = [
        migrations.RunPython(keep_start, migrations.RunPython.noop),
        migrations.RunPython(reopen_waiting_batches, migrations.RunPython.noop),
    ]
