import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('matches', '0001_initial'),
        ('registry', '0003_pool_conditions'),
    ]

    operations = [
        migrations.CreateModel(
            name='ControllerOutput',
            fields=[
                ('fingerprint', models.BigIntegerField(primary_key=True, serialize=False)),
                ('digest', models.BigIntegerField(help_text='Empty once two outputs have differed.', null=True)),
            ],
        ),
        migrations.CreateModel(
            name='ResultTally',
            fields=[
                ('pk', models.CompositePrimaryKey('ledger', 'white_id', 'black_id', 'rating_list', blank=True, editable=False, primary_key=True, serialize=False)),
                ('ledger', models.CharField(choices=[('rated', 'Rated'), ('unrated', 'Unrated'), ('imported', 'Imported'), ('fit', 'Fit')], max_length=10)),
                ('white', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='registry.engine')),
                ('black', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='registry.engine')),
                ('rating_list', models.TextField(blank=True)),
                ('white_wins', models.IntegerField()),
                ('draws', models.IntegerField()),
                ('black_wins', models.IntegerField()),
            ],
        ),
        migrations.AddField(
            model_name='gate',
            name='crowned',
            field=models.BooleanField(default=False, help_text='It made the candidate the champion.'),
        ),
        migrations.AddField(
            model_name='gate',
            name='for_title',
            field=models.BooleanField(default=False, help_text='At its start the opponent had held the title, or nobody had.'),
        ),
        migrations.AddField(
            model_name='gate',
            name='overtaken',
            field=models.BooleanField(default=False, help_text='It passed, but another engine had taken the title meanwhile.'),
        ),
        migrations.AddField(
            model_name='match',
            name='rating_list',
            field=models.TextField(blank=True, help_text="Its deciding conditions, as JSON. Empty for the pool's own list."),
        ),
        migrations.AlterField(
            model_name='match',
            name='fingerprint',
            field=models.BigIntegerField(blank=True, help_text='Equal for games that repeat each other.', null=True),
        ),
        migrations.AlterField(
            model_name='openingcursor',
            name='book',
            field=models.ForeignKey(blank=True, db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='registry.book'),
        ),
        migrations.AddConstraint(
            model_name='openingcursor',
            constraint=models.UniqueConstraint(condition=models.Q(('book', None)), fields=('white', 'black'), name='one_cursor_without_book'),
        ),
        migrations.AddIndex(
            model_name='resulttally',
            index=models.Index(fields=['ledger', 'black'], name='results_by_black'),
        ),
    ]
