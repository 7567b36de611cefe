from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("arena", "0002_roles")]

    operations = [
        migrations.AddField(
            model_name="reply",
            name="subject",
            field=models.TextField(blank=True, help_text="What it made, as the audit log names it."),
        ),
    ]
