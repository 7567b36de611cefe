from django.db import migrations
from django.db.models import TextField, Value
from django.db.models.functions import Concat


def mark(apps, _editor):
    """Mark the counts that were read from a host's output, because some were misread."""
    counted = apps.get_model("registry", "Build").objects.filter(bench_origin__startswith="host ")
    counted.update(
        bench_origin=Concat("bench_origin", Value(" under release 0.2"), output_field=TextField())
    )


class Migration(migrations.Migration):
    dependencies = [("registry", "0015_alike_files")]

    operations = [migrations.RunPython(mark, migrations.RunPython.noop)]
