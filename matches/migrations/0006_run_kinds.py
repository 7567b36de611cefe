from django.db import migrations, models

from matches.models.run import kind_choices


class Migration(migrations.Migration):
    dependencies = [("matches", "0005_run_remedies")]

    operations = [
        migrations.AlterField(
            model_name="run",
            name="kind",
            field=models.CharField(choices=kind_choices, default="waves", max_length=10),
        ),
    ]
