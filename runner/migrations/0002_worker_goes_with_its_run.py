import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('matches', '0001_initial'),
        ('runner', '0001_initial'),
    ]

    operations = [
        migrations.AlterField(
            model_name='worker',
            name='run',
            field=models.ForeignKey(blank=True, help_text='Its only run.', null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='matches.run'),
        ),
    ]
