from django.db import migrations, models
from django.db.models import Q


def mark(apps, _schema_editor):
    """Earlier releases recorded a stop only in the run's message, or in its test's reason."""
    stopped = Q(message__startswith="Stopped by ") | Q(gate__reason__startswith="Stopped by ")
    runs = apps.get_model("matches", "Run").objects
    runs.filter(stopped, status="finished").update(stopped_early=True)


class Migration(migrations.Migration):
    dependencies = [("matches", "0016_passed_tests_leave_the_fit")]

    operations = [
        migrations.AddField(
            model_name="run",
            name="stopped_early",
            field=models.BooleanField(default=False, help_text="Somebody ended it with `stop`."),
        ),
        migrations.RunPython(mark, migrations.RunPython.noop),
    ]
