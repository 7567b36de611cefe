from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("matches", "0012_batch_keep_open")]

    operations = [
        migrations.AddIndex(
            model_name="match",
            index=models.Index(
                condition=models.Q(("status", "void"), ("fault__gt", ""), _connector="OR"),
                fields=["id"],
                name="match_latest_faulty",
            ),
        ),
        migrations.AddIndex(
            model_name="run", index=models.Index(fields=["ended_at", "id"], name="run_by_end")
        ),
    ]
