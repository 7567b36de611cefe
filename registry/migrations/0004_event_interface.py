from django.db import migrations, models



class Migration(migrations.Migration):
    dependencies = [("registry", "0003_pool_conditions")]

    operations = [
        migrations.RenameField(model_name="event", old_name="door", new_name="interface"),
        migrations.AlterField(
            model_name="book",
            name="game",
            field=models.CharField(max_length=20),
        ),
        migrations.AlterField(
            model_name="pool",
            name="game",
            field=models.CharField(blank=True, max_length=20),
        ),
    ]
