"""Manage sources, which are git repositories, and resolve `NAME@REF` to a commit's engine."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass, replace
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

from django.db import transaction
from django.db.models import Q

from registry.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError, Remedy
from registry.inputs.fields import declare, declare_options
from registry.inputs.options import Option
from registry.inputs.text import one_line, require_line
from registry.models import DEFAULT_POOL, Build, Engine, Pool, Source
from registry.models.sources import (
    COMMIT_MESSAGE,
    DEFAULT_BUILD_DEADLINE,
    USER,
    WORKING_TREE,
    Recipe,
    without_credentials,
)
from registry.programs import bench, commandline
from registry.services import (
    audit,
    builds,
    engines,
    git,
    git_credentials,
    git_hosts,
    git_lfs,
    git_snapshots,
    git_trees,
    networks,
    pools,
    presets,
    store,
)
from registry.services.audit import Actor
from registry.services.networks import Named
from registry.services.specs import EngineSpec, placeholders
from registry.services.store import StoredFile

SHORT_COMMIT = 10
REFS_KEPT = 500
"""A source remembers the engines of about this many refs."""
MAX_DEADLINE = 86_400
_TEST_SETTINGS = ("main_branch", "preset", "require_bench")
"""The settings of a source that affect only its tests, and not how its commits are built."""


@dataclass(frozen=True)
class SourceSpec:
    """The settings of a source, as a user gives them."""

    name: str = declare(MISSING, str, "NAME", "the NAME of NAME@REF")
    repo: str = declare(MISSING, str, "PATH_OR_URL", "the git repository")
    build: str = declare("", str, "CMD", "makes the file {out}, as `make -j EXE={out}` does")
    bench: str = declare("", str, "CMD", "prints a count of nodes, as `{out} bench` does")
    dir: str = declare("", str, "DIR", "where in the tree all commands run")
    command: str = declare("{out}", str, "CMD", "starts the engine")
    options: Sequence[Option] = declare_options("an option of its engines")
    pool: str | None = declare(None, str, "NAME", "where its engines play", names="pool")
    main_branch: str = declare(
        "",
        str,
        "REF",
        "the default base of tests; default: the origin's main branch",
        advanced=True,
    )
    preset: str = declare("", str, "NAME", "its tests' usual preset", names="preset")
    require_bench: bool = declare(False, bool, "", "test only commits whose bench is stated")
    deadline: float = declare(
        DEFAULT_BUILD_DEADLINE, float, "SECONDS", "time for a build and its bench", advanced=True
    )


def add(spec: SourceSpec, files: Sequence[Named] = (), *, actor: Actor) -> Source:
    """Add a source with the stored `files` that its commands use, and return it.

    Adding the very same source again only updates its password. Raise ConflictError if the name is
    taken by a source with other settings.
    """
    source = _checked(spec, [named.artifact for named in files])
    git.require_reachable(spec.repo)
    with transaction.atomic():
        Pool.objects.lock(source.pool_id)
        earlier = Source.objects.filter(name=source.name).first()
        if earlier and _settings(earlier) != _settings(source):
            raise ConflictError(
                f"Source {source} exists already, with other settings.",
                Remedy("change it", "update_source", source=source),
            )
        if not earlier:
            source.save()
            networks.keep(source, [named.file for named in files], actor=actor)
            detail = without_credentials(f"{source.repo}: {spec.build}")
            actor.log("add source", f"source {source}", detail)
        git_credentials.keep(source.name, spec.repo)
    return earlier or source


def update(
    name: str, changes: Mapping[str, Any], files: Sequence[Named] = (), *, actor: Actor
) -> Source:
    """Apply `changes` to fields of the source's `SourceSpec`, and add or replace its `files`.

    Existing engines stay as they are. A commit that the change builds differently becomes a new
    engine at its next use. A file that no command or option names any more is dropped from the
    source's `files`.
    """
    earlier = Source.objects.named(name)
    spec = replace(spec_of(earlier), **changes)
    kept = {file: StoredFile(file, sha256) for file, sha256 in earlier.files.items()}
    used = placeholders(" ".join([spec.command, spec.build, spec.bench]), spec.options)
    kept = {file: stored for file, stored in kept.items() if file in used}
    source = _checked(spec, [*(kept | {named.name: named.artifact for named in files}).values()])
    if "repo" in changes:
        git.require_reachable(spec.repo)
    with transaction.atomic():
        Source.objects.filter(pk=earlier.pk).update(**_settings(source))
        networks.keep(earlier, [named.file for named in files], actor=actor)
        if detail := audit.changes(_settings(earlier), _settings(source)):
            actor.log("update source", f"source {source}", without_credentials(detail))
        if "repo" in changes:
            git_credentials.keep(source.name, spec.repo)
    return Source.objects.named(name)


def spec_of(source: Source) -> SourceSpec:
    """Return the current settings of `source` as a `SourceSpec`."""
    same = ("name", "repo", "command", "options", "deadline", *_TEST_SETTINGS)
    return SourceSpec(
        **{name: getattr(source, name) for name in same},
        build=source.build_command,
        bench=source.bench_command,
        dir=source.directory,
        pool=source.pool.name,
    )


def _settings(source: Source) -> dict[str, Any]:
    names = ("repo", "command", "options", "pool_id", *Recipe.FIELDS, *_TEST_SETTINGS)
    return {name: getattr(source, name) for name in names}


def usual_base(engine_id: str) -> str:
    """Return NAME@REF for the main branch of the source that an engine is built from.

    That is a test's base if the user names none. Raise InvalidError if the engine has no source, or
    no main branch can be found.
    """
    if not (source := Source.objects.of(Engine.objects.named(engine_id))):
        raise InvalidError(
            f"Name the base too. {engine_id} comes from no source, whose main branch would be it.",
            fields=["base"],
        )
    url = git_credentials.unmasked(source.name, source.repo)
    if not (branch := source.main_branch or git.main_branch(url)):
        raise InvalidError(
            f"Name the base too, because source {source} has no branch main or master.",
            Remedy("name its main branch", "update_source", source=source),
        )
    return f"{source}@{branch}"


@transaction.atomic
def remove(name: str, *, actor: Actor) -> None:
    """Delete the source, its credentials and its list of networks.

    Its engines stay, and can still be built.
    """
    source = Source.objects.named(name)
    actor.log("remove source", f"source {source}", source.shown_repo)
    source.delete()
    git_credentials.forget(name)


def resolve(names: Iterable[str], *, may_register: bool = True, actor: Actor) -> dict[str, str]:
    """Map each of `names` to an engine's ID, asking git what each NAME@REF currently means.

    A commit is registered as an engine at its first use, or raises ForbiddenError if `may_register`
    is False. All refs are read from git before any is registered. Other names are not checked to
    exist. Each ref's engine is remembered for `recall`. This may fetch from a remote repository, so
    call it outside transactions.
    """
    ids = {name: Engine.objects.id_for(name) for name in names}
    refs = {name: found for name in ids if (found := _split(name))}
    commits = {name: commit_of(source, ref) for name, (source, ref) in refs.items()}
    trees = {}
    for name, (repository, commit) in commits.items():
        if _registered(refs[name][0], commit.id):
            continue
        if not may_register:
            raise ForbiddenError(
                f"{name} is commit {commit.id[:SHORT_COMMIT]}, which is not registered yet. "
                "Building a commit needs the maintainer role."
            )
        with git_trees.archive(repository, commit) as packed:
            trees[name] = store.put_file(packed).sha256
    for name, (source, ref) in refs.items():
        repository, commit = commits[name]
        engine = _registered(source, commit.id) or _register(source, commit, trees[name], actor)
        _update_stated_bench(engine, commit)
        if page := git_hosts.page_with(repository, commit.id):
            Build.objects.filter(source=source.name, commit=commit.id).update(web_url=page)
        ids[name] = engine.pk
        if source.refs.get(ref) != engine.pk:
            _remember(source, ref, engine.pk)
    return ids


def recall(name: str) -> str:
    """Return the ID of the engine that `name` meant at its last use, without asking git.

    Raise NotFoundError for a NAME@REF that has not been used yet.
    """
    if not (found := _split(name)):
        return Engine.objects.id_for(name)
    source, ref = found
    if known := Engine.objects.filter(pk=source.refs.get(ref)).first():
        return known.pk
    if re.fullmatch("[0-9a-f]{4,64}", ref):
        matching = Build.objects.filter(source=source.name, commit__startswith=ref)
        commits = set(matching.values_list("commit", flat=True))
        if len(commits) == 1 and (engine := _registered(source, commits.pop())):
            return engine.pk
    raise NotFoundError(f"{name} has not been used yet, so it is no engine.")


def agree_on_bench(engine_id: str, nodes: int, host: str, tree: str = "") -> tuple[int, str]:
    """Return the node count that the engine's bench must have, and that count's origin.

    The caller compares it with `nodes`, which `host` has counted. That count is stored as the
    expected one if the build has none yet, or has one that release 0.2 may have misread. A `tree`
    other than the engine's own selects the build of patches that are merged onto the engine.
    """
    build = Build.objects.filter(engines=engine_id)
    if tree and (own := build.exclude(tree=tree).first()):
        build = builds.with_tree(own, tree)
    unsettled = build.filter(Q(bench=None) | Q(bench_origin__endswith=bench.OLD_READING))
    unsettled.update(bench=nodes, bench_origin=f"host {host}")
    if not (agreed := build.first()):
        # The site tries out a clone before saving it, so there may be no build to compare with.
        return nodes, f"host {host}"
    return agreed.bench or 0, agreed.bench_origin


def _split(name: str) -> tuple[Source, str] | None:
    """Split NAME@REF into its source and ref.

    Return None if `name` is an existing engine's ID, or does not begin with a source's name.
    """
    source_name, at, ref = name.partition("@")
    if not at or "\0" in name or Engine.objects.filter(pk=name).exists():
        return None
    source = Source.objects.filter(name=source_name).first()
    return (source, ref) if source else None


def commit_of(source: Source, ref: str) -> tuple[git.Repository, git.Commit]:
    """Return the repository and the commit that `ref` currently names in `source`.

    The ref `.` takes a snapshot of the working tree.
    """
    url = git_credentials.unmasked(source.name, source.repo)
    try:
        if ref == WORKING_TREE:
            return git_snapshots.take(url, source.name)
        return git.commit(url, ref, source.name)
    except git.UnreadableError as error:
        if git_credentials.MASK not in url:
            raise
        raise InvalidError(
            f"{error} Its password is not on this host, since no database or backup holds it. Add "
            f"source {source} again with the whole URL."
        ) from None


def _update_stated_bench(engine: Engine, commit: git.Commit) -> None:
    """Make a commit's build expect the count that its message states.

    This is done at each use, because an earlier release may have missed or misread the count. A
    count that a user has stated stays. A count from the message is cleared if the message is now
    read as stating none.
    """
    build = Build.objects.filter(engines=engine).exclude(bench_command="")
    build = build.exclude(bench_origin=USER)
    if (stated := bench.stated(commit.message)) is None or _is_stated_for_other_files(engine):
        build.filter(bench_origin=COMMIT_MESSAGE).update(bench=None, bench_origin="")
    else:
        build.update(bench=stated, bench_origin=COMMIT_MESSAGE)


def _is_stated_for_other_files(engine: Engine) -> bool:
    """Return whether the commit's count was taken for a build that embeds another network."""
    own = engine.build
    assert own
    stated = Build.objects.filter(source=own.source, commit=own.commit, bench_origin=COMMIT_MESSAGE)
    others = [other for other in stated if other.pk != own.pk]
    has_count = len(others) < len(stated)
    differing = (
        other.files.get(name) != own.files[name] for other in others for name in own.files_read()
    )
    return not has_count and any(differing)


def _registered(source: Source, commit_id: str) -> Engine | None:
    """Return the engine that is registered for this commit with the source's current settings.

    Return None if there is none. An engine that was stored without its Git LFS files is ignored.
    """
    candidates = Engine.objects.filter(
        build__source=source.name,
        build__commit=commit_id,
        pk__startswith=f"{source}@{commit_id[:SHORT_COMMIT]}",
        pool=source.pool_id,
        command=source.command,
        parent=None,
    )
    for engine in candidates.select_related("build"):
        same = (getattr(engine.build, name) == getattr(source, name) for name in Recipe.FIELDS)
        assert engine.build
        if engine.options == source.options and all(same) and not builds.lfs_pointers(engine.build):
            return engine
    return None


def _register(source: Source, commit: git.Commit, tree: str, actor: Actor) -> Engine:
    """Register the engine of `commit`, whose files are stored under the hash `tree`.

    If another process has registered it meanwhile, return that engine.
    """
    build = Build(
        source=source.name,
        commit=commit.id,
        subject=one_line(commit.subject, 200),
        author=one_line(commit.author, 200),
        tree=tree,
        **{name: getattr(source, name) for name in Recipe.FIELDS},
    )
    # The same build may exist already, from a test of the network that the source has since
    # adopted.
    build = builds.with_tree(build, tree).filter(commit=commit.id).first() or build
    first = f"{source}@{commit.id[:SHORT_COMMIT]}"
    ids = (first if number == 1 else f"{first}.{number}" for number in count(1))
    free = next(id for id in ids if not Engine.objects.filter(pk=id).exists())
    draft = engines.build(_engine_spec(source, free, build))
    with transaction.atomic():
        Pool.objects.lock(source.pool_id)
        if twin := _registered(source, commit.id):
            return twin
        engine = engines.save(draft, action="register", actor=actor)
    engines.note_registered(engine)
    return engine


def _engine_spec(source: Source, engine_id: str, build: Build) -> EngineSpec:
    used = placeholders(source.command, source.options)
    return EngineSpec(
        engine_id,
        source.command,
        pool=source.pool.name,
        options=source.options,
        stored=[StoredFile(*file) for file in source.files.items() if file[0] in used],
        build=build,
    )


@transaction.atomic
def _remember(source: Source, ref: str, engine_id: str) -> None:
    """Store that `ref` last meant `engine_id`, for `recall`.

    Beyond `REFS_KEPT`, the first refs in the JSON are dropped. In SQLite those are the oldest, but
    PostgreSQL sorts the keys, shortest first.
    """
    for locked in Source.objects.select_for_update().filter(pk=source.pk):
        kept = list(locked.refs.items())[-REFS_KEPT:]
        locked.refs = dict(kept) | {ref: engine_id}
        locked.save(update_fields=["refs"])


def _checked(spec: SourceSpec, files: Sequence[StoredFile]) -> Source:
    """Validate `spec` and `files`, and return them as an unsaved source."""
    if not re.fullmatch(r"\w[\w.+-]{0,99}", spec.name):
        raise InvalidError("A source's name is up to 100 letters, digits and the signs . _ + -")
    repo = git.require_safe(spec.repo, "The repository")
    if git.is_local(repo) and not Path(repo).is_absolute():
        raise InvalidError(f"The repository {repo} must be a URL or a full path.")
    directory = PurePosixPath(os.path.normpath(require_line(spec.dir, "The directory", 1000)))
    if directory.is_absolute() or ".." in directory.parts:
        raise InvalidError(
            f"--dir is a directory within the tree, unlike {spec.dir}.", fields=["dir"]
        )
    if not 0 < spec.deadline <= MAX_DEADLINE:
        problem = f"--deadline must be above 0 and at most {MAX_DEADLINE:,} seconds."
        raise InvalidError(problem, fields=["deadline"])
    if folders := [file.name for file in files if file.directory]:
        raise InvalidError(f"A source takes only files, and {folders[0]} is a directory.")
    source = Source(
        name=spec.name,
        repo=git_credentials.masked(repo),
        directory=str(directory) if directory.parts else "",
        build_command=spec.build,
        bench_command=spec.bench,
        command=_in_tree(spec.command),
        options=[list(option) for option in spec.options],
        files={file.name: file.sha256 for file in files},
        deadline=spec.deadline,
        pool=pools.resolve(spec.pool or DEFAULT_POOL),
        main_branch=spec.main_branch and git.require_safe(spec.main_branch, "The main branch"),
        preset="" if spec.preset in ("", presets.NONE) else presets.named(spec.preset).name,
        require_bench=spec.require_bench,
    )
    if source.require_bench and not source.bench_command:
        raise InvalidError("--require-bench needs a --bench.", fields=["require_bench", "bench"])
    _require_coherent(source)
    engines.build(_engine_spec(source, source.name, Build()))
    return source


def _in_tree(command: str) -> str:
    """Return `command` with a relative program path, such as `./engine`, placed under `{dir}`.

    Such a program exists only in the build's directory, and on no host until it is built.
    """
    program, *arguments = commandline.split(command)
    if "/" not in program or program.startswith(("/", "{")):
        return command
    return commandline.join([f"{{dir}}/{program.removeprefix('./')}", *arguments])


def _require_coherent(source: Source) -> None:
    """Raise InvalidError unless the source's commands, placeholders and files fit together."""
    commands = [text for text in (source.build_command, source.bench_command) if text]
    for command in commands:
        if shell := {"&&", "||", "|", ";", ">", "2>&1"} & set(commandline.split(command)):
            raise InvalidError(
                f"Commands are not given to a shell, so {min(shell)} would be an argument. Write "
                f"sh -c '{command}' instead."
            )
    wants_out = any("{out}" in text for text in (source.command, source.bench_command))
    if wants_out and "{out}" not in source.build_command:
        raise InvalidError(
            "--build must make the file {out}, as `make EXE={out}` does. If the program has a "
            "name of its own, give it with --command.",
            fields=["build", "command"],
        )
    used = placeholders(source.command, source.options)
    used = used.union(*(placeholders(command, []) for command in commands))
    if missing := used - source.files.keys():
        raise InvalidError(f"{{artifact:{min(missing)}}} is not among the source's files.")
    if unused := source.files.keys() - used:
        name = min(unused)
        raise InvalidError(
            f"Nothing reads {name}. Write {{artifact:{name}}} in a command or option."
        )
    for name, sha256 in source.files.items():
        with store.open_stored(sha256) as content:
            git_lfs.require_no_pointer(name, content)
