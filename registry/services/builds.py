"""Choose the build for a new engine, and write a run's notes about its engines' builds."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from django.db.models import QuerySet

from registry.errors import InvalidError, NotFoundError
from registry.inputs.text import UNCOMMITTED, some, storable
from registry.models import Artifact, Build, Engine, Source
from registry.models.sources import COMMIT_MESSAGE, STATED, Recipe
from registry.programs import commandline
from registry.services import git, git_lfs, store
from registry.services.specs import placeholders


def adopt_artifacts(engine: Engine, artifacts: list[Artifact]) -> list[Artifact]:
    """Switch a new `engine` to the build that uses its `artifacts`, and return those to save.

    An artifact that the build reads is copied into the store, so that every host builds with the
    same file. If `engine.build` becomes a new build, it is not saved here. An engine without a
    build is left unchanged. Otherwise raise InvalidError for a new artifact that neither the build
    nor the engine would read.
    """
    if not (build := engine.build):
        return artifacts
    read_by_build = build.files_read()
    adopted, files = [], dict(build.files)
    for artifact in artifacts:
        if artifact.name not in read_by_build:
            _require_read(engine, artifact, read_by_build)
            adopted.append(artifact)
            continue
        if artifact.directory:
            raise InvalidError(f"The build reads a file, and {artifact} is a directory.")
        if any(other.name == artifact.name for other in adopted):
            raise InvalidError(f"The build reads one {artifact.name}, and two are given.")
        if artifact.stored:
            adopted.append(artifact)
        else:
            adopted.append(Artifact(engine=engine, **asdict(store.put_file(Path(artifact.path)))))
        files[artifact.name] = adopted[-1].sha256
    if files != build.files:
        engine.build = _with_files(build, files)
    return adopted


def _with_files(build: Build, files: dict[str, str]) -> Build:
    """Return the build of the same commit and recipe with `files`: a saved one, or else a new one.

    A new build is unsaved, and does not inherit the bench count.
    """
    names = ("source", "commit", "subject", "author", "tree", *Recipe.FIELDS)
    same = {name: getattr(build, name) for name in names if name != "files"}
    earlier = (other for other in Build.objects.filter(**same) if other.files == files)
    new = Build(**same, files=files, lfs_pointers=build.lfs_pointers, web_url=build.web_url)
    return next(earlier, new)


def with_tree(build: Build, tree: str) -> QuerySet[Build]:
    """Return the builds of `tree` that have the same source and recipe as `build`, oldest first."""
    same = {name: getattr(build, name) for name in ("source", *Recipe.FIELDS) if name != "files"}
    alike = Build.objects.filter(tree=tree, **same)
    ids = [other.pk for other in alike if other.files == build.files]
    return Build.objects.filter(pk__in=ids).order_by("pk")


def _is_read(engine: Engine, artifact: Artifact) -> bool:
    """Return whether the engine's command or options name the artifact, or a folder around it."""
    if artifact.name in placeholders(engine.command, engine.options):
        return True
    words = [*commandline.split(engine.command), *(value for _, value in engine.options)]
    paths = (path for word in words for path in commandline.possible_paths(word))
    named = (os.path.realpath(path) for path in paths if path.startswith("/"))
    return bool(artifact.path) and any(map(Path(artifact.path).resolve().is_relative_to, named))


def _require_read(engine: Engine, artifact: Artifact, read_by_build: set[str]) -> None:
    """Raise InvalidError for a new artifact that the engine would list but never read.

    An artifact that the engine's parent also has is allowed.
    """
    same = {"engine": engine.parent_id, "name": artifact.name, "sha256": artifact.sha256}
    if _is_read(engine, artifact) or Artifact.objects.filter(**same).exists():
        return
    remedy = f"Write {{artifact:{artifact.name}}} in an option"
    if read_by_build:
        remedy += f", or call the file {' or '.join(sorted(read_by_build))} to build with it"
    raise InvalidError(f"{_unread(engine, [artifact.name])} {remedy}.")


def _unread(engine: Engine, names: list[str]) -> str:
    return f"Neither the build of {engine} nor its command or options read {some(names)}."


def lfs_pointers(build: Build) -> list[str]:
    """Return the files in the build's tree that are Git LFS pointers instead of real content.

    Only an earlier release stored such trees. The tree is searched once, and the result is saved.
    """
    if build.lfs_pointers is None:
        with suppress(NotFoundError), store.open_stored(build.tree) as packed:
            build.lfs_pointers = [storable(name) for name in git_lfs.pointers_in(packed)]
            build.save(update_fields=["lfs_pointers"])
    return build.lfs_pointers or []


def defect(engine: Engine, artifacts: Iterable[Artifact]) -> str:
    """Return why an engine that an earlier release stored wrongly must not play, or "" if it may.

    Its tree may have Git LFS pointers, or it may list another file than the one it is built with.
    """
    if not (build := engine.build):
        return ""
    if pointers := lfs_pointers(build):
        return (
            f"{engine} was stored with Git LFS pointers in place of {some(pointers)}. To play "
            f"with those files, name {build.source}@{build.commit}."
        )
    texts = (engine.command, *(value for _, value in engine.options))
    for file in artifacts:
        differs = build.files.get(file.name, file.sha256) != file.sha256
        embedded = differs and file.name in commandline.artifact_names(build.build_command)
        if embedded and not any(file.name in text for text in texts):
            return (
                f"{engine} lists another {file.name} than the one that it is built with, and all "
                "its games were played with the latter. To play with the listed one, run "
                f"`clone {engine} NEW`."
            )
    return ""


def note_failure(engine_id: str, reason: str) -> None:
    """Store why the engine's build failed, for showing on the source's page."""
    Build.objects.filter(engines=engine_id).update(failure=storable(reason))


def notes(engines: Iterable[Engine]) -> list[str]:
    """Return a run's notes about those of `engines` that are built from a source.

    The notes cover how the bench is checked, uncommitted changes, and artifacts that nothing reads.
    This runs git, so call it outside transactions.
    """
    found, engines = [], list(dict.fromkeys(engines))
    has_snapshot = any(engine.build and engine.build.is_snapshot for engine in engines)
    for engine in engines:
        if not (build := engine.build):
            continue
        found += [_bench_note(engine, build), "" if has_snapshot else uncommitted(engine)]
        others = engine.artifacts.exclude(name__in=build.files_read())
        if unread := [artifact.name for artifact in others if not _is_read(engine, artifact)]:
            found.append(_unread(engine, unread))
    return [note for note in found if note]


def uncommitted(engine: Engine) -> str:
    """Return a note if the engine's commit is checked out with uncommitted changes, or else "".

    This runs git, so call it outside transactions.
    """
    build, source = engine.build, Source.objects.of(engine)
    if not (build and source and (changed := git.uncommitted(source.repo, build.commit))):
        return ""
    return storable(
        f"{engine} is the checked-out commit of {source}, without the {UNCOMMITTED} to "
        f"{some(changed)}. Commit them to test them, or name {source}@. for the files on disk."
    )


def _bench_note(engine: Engine, build: Build) -> str:
    """Return a sentence on how the engine's bench is checked.

    The sentence is true both before and after the build, since each host checks before it plays.
    """
    if not build.bench_command:
        return f"The bench of {engine} is not checked, because its source has no bench command."
    if build.bench_origin in STATED:
        how = "the commit message states" if build.bench_origin == COMMIT_MESSAGE else "was stated"
        return (
            f"The bench of {engine} is checked: a host plays it only if it counts {build.bench} "
            f"nodes, as {how}."
        )
    first = "the first host" if build.bench is None else f"{build.bench_origin} ({build.bench})"
    return (
        f"The bench of {engine} is not checked against a commit message, because no stated count "
        f"is known for this build. Each host must only agree with {first}."
    )
