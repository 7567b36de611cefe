"""Move the passwords in sources' URLs out of the database, and mark stored trees as unsearched."""

import hashlib
from pathlib import Path

from django.conf import settings
from django.db import migrations

from registry.services import git_credentials


def move_passwords(apps, schema_editor):
    if schema_editor.connection.vendor == "sqlite":
        # SQLite would otherwise leave the old text in the file's free space.
        schema_editor.execute("PRAGMA secure_delete = ON")
    for source in apps.get_model("registry", "Source").objects.all():
        url = source.repo
        if url != git_credentials.masked(url):
            git_credentials.keep(source.name, url)
            source.repo = git_credentials.masked(url)
            source.save(update_fields=["repo"])
            rename_copy(url, git_credentials.for_git(url)[0])
    for model, fields in (("Event", ("detail", "reason")), ("Notification", ("body",))):
        rows = apps.get_model("registry", model).objects
        for field in fields:
            with_urls = rows.filter(**{f"{field}__contains": "://"})
            for pk, text in list(with_urls.values_list("pk", field)):
                if (masked := git_credentials.masked_text(text)) != text:
                    rows.filter(pk=pk).update(**{field: masked})


def rename_copy(old_url, new_url):
    """A repository's copy is named by the hash of its URL, which must not include a password."""
    old, new = (
        Path(settings.ARENA_HOME, "repositories", hashlib.sha256(url.encode()).hexdigest())
        for url in (old_url, new_url)
    )
    old.with_suffix(".lock").unlink(missing_ok=True)
    if old.is_dir() and not new.exists():
        old.rename(new)


def mark_unsearched(apps, schema_editor):
    apps.get_model("registry", "Build").objects.update(lfs_pointers=None)


class Migration(migrations.Migration):
    dependencies = [("registry", "0012_build_states")]

    operations = [migrations.RunPython(move_passwords), migrations.RunPython(mark_unsearched)]
