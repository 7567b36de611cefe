from django.db import migrations

from registry.programs import commandline


def drop_paths_of_modules(apps, schema_editor):
    """An agent's command listed the modules beside it. Its pins hold them, and go on doing so."""
    for engine in apps.get_model("registry", "Engine").objects.filter(protocol="python"):
        words = commandline.split(engine.command)
        kept = [w for w in words if not w.startswith("--import=") or commandline.artifact_names(w)]
        if kept != words:
            engine.command = commandline.join(kept)
            engine.save(update_fields=["command"])


class Migration(migrations.Migration):

    dependencies = [
        ('registry', '0013_source_passwords'),
    ]

    operations = [
        migrations.RunPython(drop_paths_of_modules),
    ]
