from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("matches", "0004_drop_pooled_results")]

    operations = [
        migrations.AddField(
            model_name="run",
            name="remedies",
            field=models.JSONField(blank=True, default=list, help_text="The ways out of that."),
        ),
    ]
