import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('registry', '0001_initial'),
    ]

    operations = [
        migrations.AddField(
            model_name='engine',
            name='honours_nodes',
            field=models.BooleanField(blank=True, help_text='Whether it keeps to a node limit. Empty until it is tried.', null=True),
        ),
        migrations.AddField(
            model_name='engine',
            name='untracked',
            field=models.JSONField(blank=True, default=list, help_text='Full paths of files that it names and that may change.'),
        ),
        migrations.CreateModel(
            name='Pin',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('host', models.TextField()),
                ('files', models.JSONField(help_text='For each name as it is written: path, SHA-256, signature.')),
                ('used', models.BooleanField(default=False, help_text='Files that appear after its first use are its own output.')),
                ('engine', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='pins', to='registry.engine')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('engine', 'host'), name='pin_once')],
            },
        ),
    ]
