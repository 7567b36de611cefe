from django.db import migrations, models

import matches.models.compressed


class Migration(migrations.Migration):
    dependencies = [("matches", "0020_tests_have_no_batches")]

    operations = [
        migrations.AddField(
            "gamerecord",
            "sheet",
            matches.models.compressed.CompressedTextField(
                blank=True, help_text="A `Scoresheet` as JSON.", null=True
            ),
        ),
        # The other columns stay as they are, so the largest table is not copied.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameField("gamerecord", "pgn", "given_pgn"),
                migrations.RenameField("gamerecord", "metrics", "given_metrics"),
                migrations.AlterField(
                    "gamerecord", "given_pgn", models.TextField(blank=True, db_column="pgn")
                ),
                migrations.AlterField(
                    "gamerecord",
                    "given_metrics",
                    matches.models.compressed.CompressedTextField(db_column="metrics", default=""),
                ),
                migrations.AlterField(
                    "gamerecord", "log", matches.models.compressed.LogField(default="")
                ),
                migrations.AlterField(
                    "gamerecord",
                    "output_log",
                    models.TextField(blank=True, help_text="The log's path, if it has a file."),
                ),
            ]
        ),
    ]
