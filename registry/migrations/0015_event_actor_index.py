from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("registry", "0014_agent_modules"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["actor"], name="event_actor"),
        ),
    ]
