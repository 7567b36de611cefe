from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("matches", "0003_fill_rating_lists")]

    operations = [
        migrations.RemoveField(
            model_name='batch',
            name='feeds_fit',
        ),
        migrations.RemoveField(
            model_name='pairtally',
            name='black_wins',
        ),
        migrations.RemoveField(
            model_name='pairtally',
            name='draws',
        ),
        migrations.RemoveField(
            model_name='pairtally',
            name='white_wins',
        ),
        migrations.AlterField(
            model_name="run",
            name="void_streaks",
            field=models.JSONField(
                blank=True,
                default=dict,
                help_text="The latest voids in a row, by the engine at fault.",
            ),
        ),
    ]
