import django.db.models.deletion
import django.utils.timezone
import matches.models.compressed
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("registry", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Batch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("games", "Games"), ("gate", "Gate"), ("import", "Import")],
                        default="games",
                        max_length=10,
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
                ("rated", models.BooleanField()),
                ("feeds_fit", models.BooleanField(default=False)),
                (
                    "held",
                    models.BooleanField(
                        default=False, help_text="Complete, and left for `finalize`."
                    ),
                ),
                ("k_factor", models.FloatField(verbose_name="K")),
                ("seed", models.BigIntegerField(default=0)),
                ("strategy", models.CharField(blank=True, max_length=10)),
                ("note", models.TextField(blank=True)),
                (
                    "conditions",
                    models.JSONField(blank=True, help_text="Empty until it is played.", null=True),
                ),
                (
                    "dealt",
                    models.BooleanField(
                        default=False, help_text="Its matches have their openings."
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("closed_at", models.DateTimeField(blank=True, null=True)),
                (
                    "book",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="registry.book",
                    ),
                ),
                (
                    "focus",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="registry.engine",
                    ),
                ),
                (
                    "pool",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="batches",
                        to="registry.pool",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "batches",
            },
        ),
        migrations.CreateModel(
            name="EngineTally",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "ledger",
                        "engine_id",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "ledger",
                    models.CharField(
                        choices=[
                            ("rated", "Rated"),
                            ("unrated", "Unrated"),
                            ("imported", "Imported"),
                            ("fit", "Fit"),
                        ],
                        max_length=10,
                    ),
                ),
                ("booked", models.IntegerField(default=0)),
                ("booked_white", models.IntegerField(default=0)),
                ("wins", models.IntegerField(default=0)),
                ("draws", models.IntegerField(default=0)),
                ("losses", models.IntegerField(default=0)),
                ("whites", models.IntegerField(default=0)),
                ("forfeits", models.IntegerField(default=0)),
                (
                    "voids",
                    models.IntegerField(
                        default=0, help_text="Leaves out those blamed on the opponent."
                    ),
                ),
                (
                    "engine",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="tallies",
                        to="registry.engine",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Match",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("ordinal", models.PositiveIntegerField()),
                (
                    "slot",
                    models.PositiveIntegerField(
                        blank=True, help_text="Its place in a gate.", null=True
                    ),
                ),
                (
                    "slot_voids",
                    models.PositiveSmallIntegerField(
                        default=0, help_text="In that place before it."
                    ),
                ),
                ("white_command", models.TextField(blank=True)),
                ("black_command", models.TextField(blank=True)),
                (
                    "setup",
                    models.JSONField(
                        blank=True,
                        default=dict,
                        help_text="Each side's options, artifact hashes and seed.",
                    ),
                ),
                ("opening", models.TextField(blank=True)),
                ("opening_number", models.PositiveIntegerField(blank=True, null=True)),
                ("white_rating_before", models.FloatField()),
                ("black_rating_before", models.FloatField()),
                (
                    "white_delta",
                    models.FloatField(blank=True, help_text="Black gets the negative.", null=True),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("scheduled", "Scheduled"),
                            ("running", "Running"),
                            ("reported", "Reported"),
                            ("completed", "Completed"),
                            ("void", "Void"),
                            ("aborted", "Aborted"),
                        ],
                        default="scheduled",
                        max_length=10,
                    ),
                ),
                (
                    "result",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("white", "White wins"),
                            ("black", "Black wins"),
                            ("draw", "Draw"),
                            ("void", "Void"),
                        ],
                        max_length=5,
                    ),
                ),
                ("termination", models.CharField(blank=True, max_length=40)),
                (
                    "fault",
                    models.CharField(
                        blank=True, help_text="The side to blame, if any.", max_length=5
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("summary", models.TextField(blank=True)),
                ("worker", models.TextField(blank=True)),
                ("lease", models.CharField(blank=True, max_length=64)),
                ("lease_until", models.DateTimeField(blank=True, null=True)),
                ("lease_length", models.DurationField(blank=True, null=True)),
                ("failures", models.PositiveSmallIntegerField(default=0)),
                (
                    "position",
                    models.TextField(blank=True, help_text="Where a running chess game stands."),
                ),
                (
                    "fingerprint",
                    models.BigIntegerField(
                        blank=True, help_text="Of its players, colours, start and moves.", null=True
                    ),
                ),
                ("repeat", models.BooleanField(default=False)),
                (
                    "evidence",
                    models.BooleanField(
                        default=False, help_text="It is in the fit unless excluded."
                    ),
                ),
                (
                    "exclusion",
                    models.TextField(blank=True, help_text="Why it is excluded from the fit."),
                ),
                (
                    "origin",
                    models.BigIntegerField(
                        blank=True, help_text="Identifies an imported game.", null=True
                    ),
                ),
                ("scheduled_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("started_at", models.DateTimeField(blank=True, null=True)),
                ("reported_at", models.DateTimeField(blank=True, null=True)),
                ("completed_at", models.DateTimeField(blank=True, null=True)),
                ("aborted_at", models.DateTimeField(blank=True, null=True)),
                (
                    "batch",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="matches",
                        to="matches.batch",
                    ),
                ),
                (
                    "black",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="registry.engine",
                    ),
                ),
                (
                    "pool",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="matches",
                        to="registry.pool",
                    ),
                ),
                (
                    "white",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="registry.engine",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "matches",
            },
        ),
        migrations.CreateModel(
            name="GameRecord",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("pgn", models.TextField(blank=True)),
                ("log", matches.models.compressed.CompressedTextField(default="")),
                ("metrics", matches.models.compressed.CompressedTextField(default="")),
                ("diagnostics", models.JSONField(blank=True, default=dict)),
                (
                    "boards",
                    models.JSONField(
                        blank=True, default=list, help_text="A 5D game's final boards."
                    ),
                ),
                (
                    "output_log",
                    models.TextField(blank=True, help_text="The log's path on the worker's host."),
                ),
                ("metrics_csv", models.TextField(blank=True)),
                (
                    "match",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="record",
                        to="matches.match",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="OpeningCursor",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("next", models.PositiveIntegerField(default=0)),
                (
                    "returned",
                    models.JSONField(
                        default=list, help_text="Numbers below `next` still to be played."
                    ),
                ),
                (
                    "black",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="registry.engine",
                    ),
                ),
                (
                    "book",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="registry.book",
                    ),
                ),
                (
                    "white",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="registry.engine",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="PairTally",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "ledger",
                        "white_id",
                        "black_id",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "ledger",
                    models.CharField(
                        choices=[
                            ("rated", "Rated"),
                            ("unrated", "Unrated"),
                            ("imported", "Imported"),
                            ("fit", "Fit"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "booked",
                    models.IntegerField(
                        help_text="Matches not void or aborted, unplayed ones included."
                    ),
                ),
                ("white_wins", models.IntegerField()),
                ("draws", models.IntegerField()),
                ("black_wins", models.IntegerField()),
                (
                    "black",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="registry.engine",
                    ),
                ),
                (
                    "white",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="registry.engine",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RatingChange",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("delta", models.FloatField()),
                ("rating_after", models.FloatField()),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "batch",
                    models.ForeignKey(
                        blank=True,
                        help_text="Empty for the part of an imported rating that its games do not explain.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="rating_changes",
                        to="matches.batch",
                    ),
                ),
                (
                    "engine",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="rating_changes",
                        to="registry.engine",
                    ),
                ),
            ],
            options={
                "ordering": ("id",),
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("waves", "Waves"),
                            ("batch", "One scheduled batch"),
                            ("gate", "Gate"),
                        ],
                        default="waves",
                        max_length=10,
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("active", "Active"),
                            ("paused", "Paused"),
                            ("interrupted", "Interrupted"),
                            ("failed", "Failed"),
                            ("finished", "Finished"),
                            ("aborted", "Aborted"),
                        ],
                        db_index=True,
                        default="active",
                        max_length=12,
                    ),
                ),
                ("message", models.TextField(blank=True, help_text="Why it stopped.")),
                ("notes", models.JSONField(blank=True, default=list)),
                ("rated", models.BooleanField()),
                ("games", models.PositiveIntegerField()),
                ("strategy", models.CharField(blank=True, max_length=10)),
                ("seed", models.BigIntegerField(default=0)),
                ("k_factor", models.FloatField(blank=True, null=True, verbose_name="K")),
                ("batch_size", models.PositiveIntegerField(default=1)),
                ("overlap", models.BooleanField(default=False)),
                ("conditions", models.JSONField()),
                ("logs_dir", models.TextField(blank=True)),
                (
                    "manual",
                    models.BooleanField(
                        default=False, help_text="Played by outside controllers only."
                    ),
                ),
                (
                    "owner",
                    models.TextField(
                        blank=True, help_text="The foreground command that plays it, if any."
                    ),
                ),
                ("owner_until", models.DateTimeField(blank=True, null=True)),
                (
                    "booked",
                    models.IntegerField(
                        default=0, help_text="Its matches that are not void or aborted."
                    ),
                ),
                (
                    "played",
                    models.IntegerField(default=0, help_text="Its matches with a valid result."),
                ),
                ("waves", models.PositiveIntegerField(default=0)),
                ("last_wave_at", models.DateTimeField(blank=True, null=True)),
                (
                    "void_streaks",
                    models.JSONField(
                        blank=True,
                        default=dict,
                        help_text="The latest voids running, by the engine at fault.",
                    ),
                ),
                ("left_out", models.JSONField(blank=True, default=list)),
                ("started_by", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ended_at", models.DateTimeField(blank=True, null=True)),
                (
                    "focus",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="registry.engine",
                    ),
                ),
                (
                    "pool",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="runs",
                        to="registry.pool",
                    ),
                ),
            ],
            options={
                "ordering": ("-id",),
            },
        ),
        migrations.CreateModel(
            name="Gate",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("games", models.PositiveIntegerField(help_text="The most it plays.")),
                ("threshold", models.TextField(help_text="An exact fraction.")),
                ("stop_early", models.BooleanField(default=False)),
                (
                    "test",
                    models.JSONField(
                        blank=True, help_text="The SPRT's bounds, if it is one.", null=True
                    ),
                ),
                (
                    "slots",
                    models.PositiveIntegerField(default=0, help_text="Games scheduled so far."),
                ),
                (
                    "counted",
                    models.JSONField(
                        default=dict, help_text="The score up to the first missing game."
                    ),
                ),
                (
                    "trace",
                    models.JSONField(
                        blank=True, default=list, help_text="[games, LLR] along the way."
                    ),
                ),
                ("elo_before", models.FloatField()),
                ("champion_elo", models.FloatField()),
                ("elo_after", models.FloatField(blank=True, null=True)),
                (
                    "verdict",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("promoted", "Promoted"),
                            ("rejected", "Rejected"),
                            ("inconclusive", "Inconclusive"),
                        ],
                        max_length=12,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                (
                    "batch",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="gate",
                        to="matches.batch",
                    ),
                ),
                (
                    "candidate",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="registry.engine",
                    ),
                ),
                (
                    "champion",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="registry.engine",
                    ),
                ),
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="gate",
                        to="matches.run",
                    ),
                ),
            ],
            options={
                "ordering": ("-id",),
            },
        ),
        migrations.AddField(
            model_name="batch",
            name="run",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="batches",
                to="matches.run",
            ),
        ),
        migrations.CreateModel(
            name="Import",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=32)),
                ("name", models.TextField()),
                (
                    "pool",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="registry.pool",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("digest", "pool"), name="import_once")
                ],
            },
        ),
        migrations.AddIndex(
            model_name="match",
            index=models.Index(fields=["batch", "status", "id"], name="match_queue"),
        ),
        migrations.AddIndex(
            model_name="match",
            index=models.Index(fields=["status"], name="match_status"),
        ),
        migrations.AddIndex(
            model_name="match",
            index=models.Index(
                condition=models.Q(("lease_until__isnull", False)),
                fields=["lease_until"],
                name="match_leased",
            ),
        ),
        migrations.AddIndex(
            model_name="match",
            index=models.Index(
                condition=models.Q(("fingerprint__isnull", False)),
                fields=["fingerprint"],
                name="match_fingerprint",
            ),
        ),
        migrations.AddIndex(
            model_name="match",
            index=models.Index(
                condition=models.Q(("origin__isnull", False)),
                fields=["origin"],
                name="match_origin",
            ),
        ),
        migrations.AddIndex(
            model_name="match",
            index=models.Index(fields=["termination"], name="match_termination"),
        ),
        migrations.AddIndex(
            model_name="match",
            index=models.Index(
                condition=models.Q(("exclusion__gt", "")), fields=["id"], name="match_excluded"
            ),
        ),
        migrations.AddIndex(
            model_name="match",
            index=models.Index(
                condition=models.Q(("repeat", True)), fields=["id"], name="match_repeat"
            ),
        ),
        migrations.AddIndex(
            model_name="match",
            index=models.Index(
                condition=models.Q(("status", "void"), ("fault__gt", ""), _connector="OR"),
                fields=["worker"],
                name="match_faulty",
            ),
        ),
        migrations.AddConstraint(
            model_name="match",
            constraint=models.UniqueConstraint(
                fields=("batch", "ordinal"), name="one_ordinal_per_batch"
            ),
        ),
        migrations.AddConstraint(
            model_name="match",
            constraint=models.UniqueConstraint(
                condition=models.Q(("slot__isnull", False)),
                fields=("batch", "slot"),
                name="one_match_per_slot",
            ),
        ),
        migrations.AddConstraint(
            model_name="match",
            constraint=models.CheckConstraint(
                condition=models.Q(("white", models.F("black")), _negated=True), name="two_engines"
            ),
        ),
        migrations.AddConstraint(
            model_name="match",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("result", ""), ("status__in", ("scheduled", "running", "aborted"))),
                    models.Q(
                        ("result__in", ("white", "black", "draw")),
                        ("status__in", ("reported", "completed")),
                    ),
                    models.Q(("result", "void"), ("status", "void")),
                    _connector="OR",
                ),
                name="status_agrees_with_result",
            ),
        ),
        migrations.AddConstraint(
            model_name="openingcursor",
            constraint=models.UniqueConstraint(
                fields=("book", "white", "black"), name="one_cursor"
            ),
        ),
        migrations.AddIndex(
            model_name="pairtally",
            index=models.Index(fields=["ledger", "black"], name="tally_by_black"),
        ),
        migrations.AddConstraint(
            model_name="ratingchange",
            constraint=models.UniqueConstraint(
                fields=("batch", "engine"), name="one_change_per_batch"
            ),
        ),
        migrations.AddConstraint(
            model_name="batch",
            constraint=models.UniqueConstraint(
                condition=models.Q(("rated", True), ("status", "open")),
                fields=("pool",),
                name="one_open_rated_batch",
            ),
        ),
        migrations.AddConstraint(
            model_name="batch",
            constraint=models.CheckConstraint(
                condition=models.Q(("rated", False), ("kind", "games"), _connector="OR"),
                name="only_plain_batches_are_rated",
            ),
        ),
    ]
