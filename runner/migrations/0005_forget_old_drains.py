from django.db import migrations


def forget(apps, schema_editor):
    """A drain used to end with its worker. Left in place, it would pass to the host's next one."""
    workers = apps.get_model("runner", "Worker").objects.using(schema_editor.connection.alias)
    workers.filter(stopped=True, paused="").exclude(kind="controller").update(draining=False)


class Migration(migrations.Migration):
    dependencies = [("runner", "0004_decline_log")]

    operations = [migrations.RunPython(forget, migrations.RunPython.noop)]
