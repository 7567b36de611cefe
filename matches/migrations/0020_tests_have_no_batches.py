"""Drops the batches and the numbers that tests, tunings and imports had."""

import django.db.models.deletion
from django.db import migrations, models

from matches.migrations import _progress


def delete_batches(apps, schema_editor):
    """This comes last. If SQLite copied the table afterwards, it would use their numbers again."""
    schema_editor.execute("DELETE FROM matches_batch WHERE kind NOT IN ('games', 'rating')")


class Migration(migrations.Migration):
    dependencies = [("matches", "0019_fill_stages")]

    operations = [
        migrations.DeleteModel(
            name="Comparison",
        ),
        migrations.AlterModelOptions(
            name="gate",
            options={},
        ),
        migrations.AlterModelOptions(
            name="tuning",
            options={},
        ),
        migrations.RemoveField(
            model_name="batch",
            name="completing",
        ),
        migrations.RemoveField(
            model_name="batch",
            name="passed",
        ),
        migrations.RemoveField(
            model_name="gate",
            name="allow_forfeits",
        ),
        migrations.RemoveField(
            model_name="gate",
            name="alteration",
        ),
        migrations.RemoveField(
            model_name="gate",
            name="asked_games",
        ),
        migrations.RemoveField(
            model_name="gate",
            name="batch",
        ),
        migrations.RemoveField(
            model_name="gate",
            name="counted",
        ),
        migrations.RemoveField(
            model_name="gate",
            name="earlier_batches",
        ),
        migrations.RemoveField(
            model_name="gate",
            name="games",
        ),
        migrations.RemoveField(
            model_name="gate",
            name="id",
        ),
        migrations.RemoveField(
            model_name="gate",
            name="next_stages",
        ),
        migrations.RemoveField(
            model_name="gate",
            name="passed_stages",
        ),
        migrations.RemoveField(
            model_name="gate",
            name="reason",
        ),
        migrations.RemoveField(
            model_name="gate",
            name="slots",
        ),
        migrations.RemoveField(
            model_name="gate",
            name="stop_early",
        ),
        migrations.RemoveField(
            model_name="gate",
            name="test",
        ),
        migrations.RemoveField(
            model_name="gate",
            name="threshold",
        ),
        migrations.RemoveField(
            model_name="gate",
            name="trace",
        ),
        migrations.RemoveField(
            model_name="gate",
            name="verdict",
        ),
        migrations.RemoveField(
            model_name="tuning",
            name="counted",
        ),
        migrations.RemoveField(
            model_name="tuning",
            name="engine",
        ),
        migrations.RemoveField(
            model_name="tuning",
            name="id",
        ),
        migrations.RemoveField(
            model_name="tuning",
            name="listed",
        ),
        migrations.RemoveField(
            model_name="tuning",
            name="path",
        ),
        migrations.RemoveField(
            model_name="tuning",
            name="slots",
        ),
        migrations.RemoveField(
            model_name="tuning",
            name="values",
        ),
        migrations.AlterField(
            model_name="batch",
            name="kind",
            field=models.CharField(
                choices=[("games", "Games"), ("rating", "Fresh games for the fit")],
                default="games",
                max_length=10,
            ),
        ),
        migrations.AlterField(
            model_name="gate",
            name="run",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE,
                primary_key=True,
                related_name="gate",
                serialize=False,
                to="matches.run",
            ),
        ),
        migrations.AlterField(
            model_name="tuning",
            name="run",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE,
                primary_key=True,
                related_name="tuning",
                serialize=False,
                to="matches.run",
            ),
        ),
        _progress.step("Step 6 of 7: checking that every game has a batch or a run."),
        migrations.AddConstraint(
            model_name="match",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("batch__isnull", False), ("stage", None)),
                    models.Q(("batch", None), ("run__isnull", False)),
                    _connector="OR",
                ),
                name="in_a_batch_or_a_run",
            ),
        ),
        _progress.step("Step 7 of 7: indexing the games."),
        migrations.AddIndex(
            model_name="match",
            index=models.Index(fields=["run", "status", "id"], name="match_in_run"),
        ),
        migrations.AddIndex(
            model_name="match",
            index=models.Index(
                condition=models.Q(("batch__isnull", False)),
                fields=["batch", "status", "id"],
                name="match_in_batch",
            ),
        ),
        migrations.AddConstraint(
            model_name="match",
            constraint=models.UniqueConstraint(
                condition=models.Q(("batch__isnull", False)),
                fields=("batch", "ordinal"),
                name="one_ordinal_per_batch",
            ),
        ),
        migrations.AddConstraint(
            model_name="match",
            constraint=models.UniqueConstraint(
                condition=models.Q(("stage__isnull", False)),
                fields=("stage", "slot"),
                name="one_match_per_slot",
            ),
        ),
        migrations.AddConstraint(
            model_name="match",
            constraint=models.UniqueConstraint(
                condition=models.Q(("batch__isnull", False), ("slot__isnull", False)),
                fields=("batch", "slot"),
                name="one_match_per_wave_slot",
            ),
        ),
        migrations.RunPython(delete_batches),
    ]
