from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("registry", "0016_mark_old_bench_counts"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["actor"], name="event_actor"),
        ),
    ]
