from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("matches", "0028_latest_rows_on_postgresql")]

    operations = [
        migrations.RenameField("batch", "dealt", "has_openings"),
        migrations.RenameField("stage", "dealt", "has_openings"),
        migrations.RenameField("selfplay", "dealt", "numbered"),
        migrations.RenameField("run", "booked", "scheduled"),
        migrations.RenameField("pairtally", "booked", "scheduled"),
        migrations.RenameField("enginetally", "booked", "scheduled"),
        migrations.RenameField("enginetally", "booked_white", "scheduled_white"),
        migrations.RenameField("gate", "candidate", "new"),
        migrations.RenameField("gate", "champion", "base"),
        migrations.RenameField("gate", "champion_elo", "base_elo"),
    ]
