from django.db import migrations, models


def keep_anchors(apps, schema_editor):
    for pool in apps.get_model("registry", "Pool").objects.exclude(anchor=None):
        pool.anchors = [[pool.anchor_id, pool.anchor.initial_rating]]
        pool.save(update_fields=["anchors"])


class Migration(migrations.Migration):
    dependencies = [("registry", "0005_sources_and_notifications")]

    operations = [
        migrations.AddField(
            model_name="pool",
            name="anchors",
            field=models.JSONField(
                blank=True, default=list, help_text="[engine, rating] pairs that the fit holds fixed."
            ),
        ),
        migrations.AddField(
            model_name="engine",
            name="step",
            field=models.BigIntegerField(blank=True, help_text="How far it was trained.", null=True),
        ),
        migrations.AddField(
            model_name="engine",
            name="meta",
            field=models.JSONField(blank=True, default=dict, help_text="Its user's own notes, by key."),
        ),
        migrations.RunPython(keep_anchors),
    ]
