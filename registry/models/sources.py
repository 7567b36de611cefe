"""The models for sources (git repositories of engines), their builds and their networks."""

import re

from django.db import models
from django.utils import timezone

from registry.errors import NotFoundError, Remedy
from registry.programs import commandline

from .engines import Engine, Pool

DEFAULT_BUILD_DEADLINE = 1800
COMMIT_MESSAGE, USER = "the commit message", "a user's statement"
STATED = (COMMIT_MESSAGE, USER)
"""The values of `Build.bench_origin` for a node count that a person has stated. Any other origin
means that the count was measured, by the first host to build the commit."""
WORKING_TREE = "."
"""The REF in NAME@REF that means the files on disk, with their uncommitted changes."""
OWN_AUTHOR, SNAPSHOT = "Engine Arena", "Uncommitted changes"
"""The author of the commits that the arena makes, and the start of a snapshot's subject."""
# This matches the `me:token@` in https://me:token@example.com/engine.git.
_CREDENTIALS = re.compile(r"(?<=://)(?!git@)[^/\s]+@")


def without_credentials(text: str) -> str:
    """Return `text` with `****` in place of the login of each URL, unless the login is `git`."""
    return _CREDENTIALS.sub("****@", text)


class Recipe(models.Model):
    """The settings for building a program from a commit's files, shared by sources and builds."""

    FIELDS = ("directory", "build_command", "bench_command", "files", "deadline")

    directory = models.TextField(blank=True, help_text="Within the tree. All commands run there.")
    build_command = models.TextField(blank=True)
    bench_command = models.TextField(blank=True)
    files = models.JSONField(default=dict, blank=True, help_text="Stored files' hashes, by name.")
    deadline = models.FloatField(default=DEFAULT_BUILD_DEADLINE, help_text="In seconds.")

    class Meta:
        abstract = True

    def files_read(self) -> set[str]:
        """Return the names of the stored files that the build or the bench reads."""
        return set(commandline.artifact_names(f"{self.build_command} {self.bench_command}"))


class SourceQuerySet(models.QuerySet["Source"]):
    def named(self, name: str) -> "Source":
        """Return the source called `name`, or raise NotFoundError."""
        if source := self.filter(name=name).first():
            return source
        raise NotFoundError(
            f"There is no source {name}.", Remedy("see those there are", "list_sources")
        )

    def of(self, engine: Engine) -> "Source | None":
        """Return the source that `engine` is built from, or None if there is none any more."""
        return self.filter(name=engine.build.source).first() if engine.build else None


class Source(Recipe):
    """A git repository that engines are built from. `NAME@REF` means the engine of one commit."""

    name = models.CharField(max_length=100, unique=True)
    repo = models.TextField(help_text="A path, or a URL with **** in place of any password.")
    command = models.TextField()
    options = models.JSONField(default=list, blank=True)
    pool = models.ForeignKey(Pool, models.PROTECT, related_name="+")
    refs = models.JSONField(default=dict, blank=True, help_text="The engine each last stood for.")
    main_branch = models.TextField(blank=True, help_text="A test's usual base. Empty: ask git.")
    preset = models.TextField(blank=True, help_text="The name of its tests' usual preset.")
    require_bench = models.BooleanField(
        default=False, help_text="A commit is tested only if its bench is stated."
    )
    created_at = models.DateTimeField(default=timezone.now)

    objects = SourceQuerySet.as_manager()

    class Meta:
        ordering = ("name",)

    def __str__(self) -> str:
        return self.name

    @property
    def shown_repo(self) -> str:
        """The repository's path or URL for display, with any login masked."""
        return without_credentials(self.repo)


class Build(Recipe):
    """One commit with everything needed to build it, so that it can outlive its `Source`."""

    source = models.CharField(max_length=100)
    commit = models.CharField(max_length=64, db_index=True)
    subject = models.TextField()
    author = models.TextField()
    tree = models.CharField(max_length=64, help_text="The SHA-256 of its files in the store.")
    bench = models.BigIntegerField(null=True, blank=True, help_text="What every host must count.")
    bench_origin = models.TextField(blank=True, help_text="The commit message, or the first host.")
    web_url = models.TextField(blank=True, help_text="The repository's page, if it has the commit.")
    failure = models.TextField(blank=True, help_text="Why it last failed on some host, if it did.")
    lfs_pointers = models.JSONField(
        null=True,
        blank=True,
        default=list,
        help_text="Git LFS pointers in its tree. Null until the tree is searched.",
    )

    def __str__(self) -> str:
        return f"“{self.subject}” by {self.author}"

    @property
    def is_snapshot(self) -> bool:
        """Whether the arena made this commit from the uncommitted changes in a working tree."""
        return self.author == OWN_AUTHOR and self.subject.startswith(SNAPSHOT)


class Network(models.Model):
    """A stored file that can take the place of one of a source's files in a test."""

    source = models.ForeignKey(Source, models.CASCADE, related_name="networks", db_index=False)
    name = models.TextField(help_text="The name of the file that it came from.")
    sha256 = models.CharField("SHA-256", max_length=64)
    added_by = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("-id",)
        constraints = (models.UniqueConstraint(name="network_once", fields=("source", "sha256")),)

    def __str__(self) -> str:
        return self.name
