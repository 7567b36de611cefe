import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("actor", models.TextField()),
                ("door", models.CharField(max_length=20)),
                ("action", models.CharField(db_index=True, max_length=40)),
                ("subject", models.TextField()),
                ("detail", models.TextField(blank=True)),
                ("reason", models.TextField(blank=True)),
            ],
            options={
                "ordering": ("-id",),
            },
        ),
        migrations.CreateModel(
            name="Book",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                (
                    "game",
                    models.CharField(
                        choices=[
                            ("chess", "Chess"),
                            ("5dchess", "5D chess"),
                            ("custom", "Custom (a controller)"),
                        ],
                        max_length=20,
                    ),
                ),
                ("sha256", models.CharField(max_length=64, verbose_name="SHA-256")),
                (
                    "size",
                    models.PositiveIntegerField(
                        help_text="Empty while it loads.", null=True, verbose_name="openings"
                    ),
                ),
                (
                    "chess960_line",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="The first line that only Chess960 can play.",
                        null=True,
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "ordering": ("id",),
                "constraints": [
                    models.UniqueConstraint(fields=("sha256", "game"), name="book_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="Engine",
            fields=[
                (
                    "id",
                    models.CharField(
                        max_length=200, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                (
                    "command",
                    models.TextField(
                        blank=True, help_text="Empty for a player known only from a PGN."
                    ),
                ),
                (
                    "options",
                    models.JSONField(
                        blank=True, default=list, help_text="[name, value] pairs, in order."
                    ),
                ),
                ("workdir", models.TextField(blank=True, verbose_name="working directory")),
                ("rating", models.FloatField()),
                ("initial_rating", models.FloatField()),
                ("enabled", models.BooleanField(default=True)),
                ("training", models.BooleanField(default=False)),
                ("stateful", models.BooleanField(default=False)),
                ("max_parallel", models.PositiveIntegerField(default=0)),
                (
                    "held_until",
                    models.DateTimeField(
                        blank=True,
                        help_text="None of its games starts while its files are copied.",
                        null=True,
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "parent",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="children",
                        to="registry.engine",
                    ),
                ),
            ],
            options={
                "ordering": ("id",),
            },
        ),
        migrations.CreateModel(
            name="Pool",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True)),
                (
                    "game",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("chess", "Chess"),
                            ("5dchess", "5D chess"),
                            ("custom", "Custom (a controller)"),
                        ],
                        max_length=20,
                    ),
                ),
                ("controller", models.TextField(blank=True)),
                ("conditions", models.JSONField(blank=True, default=dict)),
                ("overlap", models.BooleanField(default=False)),
                (
                    "evidence_stamp",
                    models.CharField(
                        blank=True,
                        help_text="Changes whenever the games behind the fit do.",
                        max_length=32,
                    ),
                ),
                (
                    "anchor",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="registry.engine",
                    ),
                ),
                (
                    "champion",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="registry.engine",
                    ),
                ),
            ],
            options={
                "ordering": ("name",),
            },
        ),
        migrations.AddField(
            model_name="engine",
            name="pool",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="engines",
                to="registry.pool",
            ),
        ),
        migrations.CreateModel(
            name="Reign",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("since", models.DateTimeField(default=django.utils.timezone.now)),
                ("cause", models.TextField()),
                (
                    "engine",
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
                        related_name="reigns",
                        to="registry.pool",
                    ),
                ),
            ],
            options={
                "ordering": ("id",),
            },
        ),
        migrations.CreateModel(
            name="BookPage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("openings", models.JSONField()),
                (
                    "book",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pages",
                        to="registry.book",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("book", "number"), name="page_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="Artifact",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                (
                    "path",
                    models.TextField(blank=True, help_text="Empty when the file is in the store."),
                ),
                ("sha256", models.CharField(max_length=64, verbose_name="SHA-256")),
                (
                    "signature",
                    models.TextField(
                        blank=True, help_text="The file's metadata when it was hashed."
                    ),
                ),
                (
                    "engine",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="artifacts",
                        to="registry.engine",
                    ),
                ),
            ],
            options={
                "ordering": ("id",),
                "constraints": [
                    models.UniqueConstraint(fields=("engine", "name", "path"), name="artifact_once")
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="engine",
            constraint=models.CheckConstraint(
                condition=models.Q(("stateful", False), ("max_parallel", 1), _connector="OR"),
                name="stateful_plays_one_game",
            ),
        ),
        migrations.AddConstraint(
            model_name="engine",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("enabled", False), models.Q(("command", ""), _negated=True), _connector="OR"
                ),
                name="enabled_has_command",
            ),
        ),
    ]
