"""Adds stages, and lets a match belong to a run without a batch."""

import django.db.models.deletion
from django.db import migrations, models

from matches.migrations import _progress


class Migration(migrations.Migration):
    dependencies = [("matches", "0017_stopped_runs"), ("registry", "0017_event_actor_index")]

    operations = [
        migrations.CreateModel(
            name="Stage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("open", "Open"),
                            ("finalized", "Finalized"),
                            ("cancelled", "Cancelled"),
                        ],
                        db_index=True,
                        default="open",
                        max_length=10,
                    ),
                ),
                (
                    "dealt",
                    models.BooleanField(
                        default=False, help_text="Its matches have their openings."
                    ),
                ),
                (
                    "number",
                    models.PositiveSmallIntegerField(help_text="Its place in the run, from 1."),
                ),
                ("conditions", models.JSONField()),
                ("engines", models.JSONField(help_text="The IDs of the engines that play in it.")),
                (
                    "method",
                    models.CharField(help_text="Names the experiment's class.", max_length=20),
                ),
                ("settings", models.JSONField()),
                (
                    "state",
                    models.JSONField(
                        blank=True, default=dict, help_text="Empty before the first pair."
                    ),
                ),
                (
                    "trace",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text="The games and the experiment's point, now and then.",
                    ),
                ),
                ("games", models.PositiveIntegerField(help_text="The most that it plays.")),
                (
                    "asked_games",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="`games` before any extension. Empty if that is unknown.",
                        null=True,
                    ),
                ),
                (
                    "slots",
                    models.PositiveIntegerField(default=0, help_text="Games scheduled so far."),
                ),
                (
                    "counted",
                    models.PositiveIntegerField(
                        default=0, help_text="Games told to the experiment."
                    ),
                ),
                (
                    "in_fit",
                    models.BooleanField(
                        default=False,
                        help_text="It has ended without a pass, so the fit may use its games.",
                    ),
                ),
                (
                    "last_final_match",
                    models.BigIntegerField(
                        default=0,
                        help_text="Its matches up to this ID were played before it was extended.",
                    ),
                ),
            ],
            options={
                "ordering": ("run_id", "number"),
            },
        ),
        _progress.step("Step 1 of 7: dropping the ties of games to their batches."),
        migrations.RemoveConstraint(
            model_name="match",
            name="one_ordinal_per_batch",
        ),
        migrations.RemoveConstraint(
            model_name="match",
            name="one_match_per_slot",
        ),
        migrations.RemoveIndex(
            model_name="batch",
            name="batch_completing",
        ),
        migrations.RemoveIndex(
            model_name="batch",
            name="batch_passed",
        ),
        migrations.RemoveIndex(
            model_name="match",
            name="match_queue",
        ),
        migrations.AddField(
            model_name="import",
            name="extends",
            field=models.ForeignKey(
                blank=True,
                help_text="An earlier import that holds the bare results with which the file begins.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="matches.run",
            ),
        ),
        migrations.AddField(
            model_name="import",
            name="last_match",
            field=models.BigIntegerField(
                blank=True, help_text="The last game that was stored with this content.", null=True
            ),
        ),
        migrations.AddField(
            model_name="import",
            name="run",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="imports",
                to="matches.run",
            ),
        ),
        _progress.step("Step 2 of 7: making room for each game's run."),
        migrations.AddField(
            model_name="match",
            name="kind",
            field=models.CharField(
                choices=[
                    ("rated", "Rated"),
                    ("unrated", "Unrated"),
                    ("fitted", "Moves no Elo, and counts in the fit"),
                    ("imported", "Imported"),
                ],
                default="unrated",
                max_length=8,
            ),
        ),
        migrations.AddField(
            model_name="match",
            name="run",
            field=models.ForeignKey(
                blank=True,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="matches",
                to="matches.run",
            ),
        ),
        migrations.AddField(
            model_name="ratingchange",
            name="gate",
            field=models.OneToOneField(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="matches.run",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="reason",
            field=models.TextField(blank=True, help_text="Why its experiment ended as it did."),
        ),
        migrations.AddField(
            model_name="run",
            name="verdict",
            field=models.CharField(
                blank=True,
                choices=[
                    ("promoted", "Promoted"),
                    ("rejected", "Rejected"),
                    ("inconclusive", "Inconclusive"),
                    ("passed", "Passed"),
                    ("failed", "Failed"),
                ],
                max_length=12,
            ),
        ),
        migrations.AlterField(
            model_name="match",
            name="batch",
            field=models.ForeignKey(
                blank=True,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="matches",
                to="matches.batch",
            ),
        ),
        migrations.AlterField(
            model_name="match",
            name="evidence",
            field=models.BooleanField(
                default=False, help_text="Of its repeats, the fit uses this one."
            ),
        ),
        migrations.AlterField(
            model_name="match",
            name="slot",
            field=models.PositiveIntegerField(
                blank=True, help_text="Its place among pairs.", null=True
            ),
        ),
        migrations.AlterField(
            model_name="ratingchange",
            name="batch",
            field=models.ForeignKey(
                blank=True,
                help_text="Empty for a gate, and for what an imported rating's games do not explain.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="rating_changes",
                to="matches.batch",
            ),
        ),
        migrations.AddField(
            model_name="stage",
            name="book",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="registry.book",
            ),
        ),
        migrations.AddField(
            model_name="stage",
            name="pool",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="stages",
                to="registry.pool",
            ),
        ),
        migrations.AddField(
            model_name="stage",
            name="run",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, to="matches.run"
            ),
        ),
        migrations.AddField(
            model_name="match",
            name="stage",
            field=models.ForeignKey(
                blank=True,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="matches",
                to="matches.stage",
            ),
        ),
        migrations.AddConstraint(
            model_name="stage",
            constraint=models.UniqueConstraint(
                fields=("run", "number"), name="one_stage_per_number"
            ),
        ),
        migrations.AddConstraint(
            model_name="stage",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status", "open")), fields=("run",), name="one_open_stage"
            ),
        ),
    ]
