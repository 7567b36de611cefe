import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('matches', '0026_stored_5d_runs_keep_their_start'),
        ('registry', '0022_public_pools'),
    ]

    operations = [
        migrations.CreateModel(
            name='SelfPlay',
            fields=[
                ('run', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='selfplay', serialize=False, to='matches.run')),
                ('follow_champion', models.BooleanField(default=False)),
                ('random_plies', models.PositiveIntegerField(blank=True, null=True)),
                ('genfens', models.BooleanField(default=False)),
                ('genfens_args', models.TextField(blank=True)),
                ('out', models.JSONField(blank=True, default=dict, help_text="The command's folder, until it has every shard.")),
                ('dealt', models.BigIntegerField(default=0, help_text='The games that have been given numbers.')),
                ('last_shard', models.PositiveIntegerField(default=0)),
                ('last_shard_at', models.DateTimeField(blank=True, null=True)),
                ('positions', models.BigIntegerField(default=0)),
                ('size', models.BigIntegerField(default=0, help_text='The bytes of its undeleted shards.')),
                ('forfeits', models.BigIntegerField(default=0)),
                ('voids', models.BigIntegerField(default=0)),
                ('causes', models.JSONField(blank=True, default=list, help_text='Why the first games were left out.')),
                ('worker_seconds', models.FloatField(default=0, help_text='The sum over all worker processes.')),
                ('seconds', models.FloatField(default=0, help_text='The time in which any worker played it.')),
                ('duplicates', models.BigIntegerField(default=0)),
                ('distinct_in_shards', models.BigIntegerField(default=0)),
                ('fingerprints', models.JSONField(blank=True, default=list, help_text="A sample of its games' hashes.")),
            ],
        ),
        migrations.CreateModel(
            name='Chunk',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('first', models.BigIntegerField()),
                ('games', models.PositiveIntegerField()),
                ('worker', models.TextField(blank=True)),
                ('lease', models.TextField(blank=True)),
                ('lease_until', models.DateTimeField(blank=True, null=True)),
                ('failures', models.PositiveIntegerField(default=0, help_text='Workers that died playing it.')),
                ('engine', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='registry.engine')),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='chunks', to='matches.run')),
            ],
        ),
        migrations.CreateModel(
            name='Shard',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('number', models.PositiveIntegerField(help_text='It counts from 1, in the order of arrival.')),
                ('worker', models.TextField()),
                ('games', models.PositiveIntegerField()),
                ('positions', models.PositiveIntegerField()),
                ('size', models.PositiveIntegerField(help_text='In bytes.')),
                ('sha256', models.CharField(max_length=64, verbose_name='SHA-256')),
                ('deleted', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('engine', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='registry.engine')),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='shards', to='matches.run')),
                ('content', models.BinaryField()),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('run', 'number'), name='shard_once')],
            },
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(fields=['status', 'kind'], name='run_by_kind'),
        ),
    ]
