"""The git side of a screen: look up its patches, find those that clash, and merge them.

A patch is a commit or an option value that the screen tests against its base engine. Two patches
clash if they cannot both be on one side.
"""

import socket
from collections.abc import Iterator, Sequence
from itertools import combinations
from uuid import uuid4

from matches.experiments.screen import Patch, Screen
from matches.experiments.screen_request import MAX_PATCHES, ResolvedPatches, ScreenRequest
from matches.models import Merge, Run
from registry.errors import InvalidError, NotFoundError, TooLargeError
from registry.inputs.options import changed_options, checked_option
from registry.inputs.text import UNCOMMITTED, one_line, require_line, some, storable
from registry.models import Build, Engine, Source
from registry.models.sources import COMMIT_MESSAGE, OWN_AUTHOR, Recipe
from registry.programs import bench
from registry.services import builds, git, git_credentials, git_merges, git_trees, sources, store
from registry.services.git import Commit, Repository
from registry.services.git_merges import MergeError


def find(request: ScreenRequest, base: Engine) -> ResolvedPatches:
    """Return the request's patches, with the clashes between them and notes for the user.

    A patch that cannot be tested, as when it does not merge onto `base`, is returned with its
    `problem` set. The commits are copied into this host's merge repository for later merges. This
    runs git, so call it without a lock.
    """
    names = list(dict.fromkeys(_expanded(request.patches, base)))
    tries = list(dict.fromkeys(checked_option(*option) for option in request.tries))
    if not names and not tries:
        raise InvalidError("Name the patches: commits as NAME@REF, or options with --try.")
    if len(names) + len(tries) > MAX_PATCHES:
        raise TooLargeError(f"A screen has at most {MAX_PATCHES} patches.")
    patches, clashes, notes = _of_commits(names, base) if names else ([], {}, [])
    usual = {
        name.casefold(): value for name, value in changed_options(base.options, request.options)
    }
    for name, value in tries:
        problem = f"{base} has that value already." if usual.get(name.casefold()) == value else ""
        patches.append(Patch(f"{name}={value}", [name, value], problem=problem))
    for (n, patch), (m, other) in combinations(enumerate(patches), 2):
        if (
            patch.option
            and other.option
            and patch.option[0].casefold() == other.option[0].casefold()
        ):
            clashes[n, m] = "they set the same option"
    return ResolvedPatches(patches, clashes, notes, socket.gethostname())


def _expanded(names: Sequence[str], base: Engine) -> Iterator[str]:
    """Yield the names of commits, with each pattern replaced by the branches that it matches."""
    for name in names:
        source_name, at, ref = require_line(name, "A patch", 200).partition("@")
        if not at:
            raise InvalidError(
                f"The patch {name} is no commit. Write a commit as NAME@REF, and an option as "
                "--try NAME=VALUE."
            )
        if not base.build or base.build.source != source_name:
            raise InvalidError(
                f"{name} cannot be merged onto {base}, which is no commit of {source_name}. Give a "
                f"base such as {source_name}@main."
            )
        if not set(ref) & set("*?["):
            yield name
        elif found := git_merges.branches(_url(base.build), ref):
            yield from (f"{source_name}@{branch}" for branch in found)
        else:
            raise NotFoundError(f"No branch of {source_name} matches {ref}.")


def _url(build: Build) -> str:
    """Return the git URL of the build's source, including its credentials."""
    source = Source.objects.named(build.source)
    return git_credentials.unmasked(source.name, source.repo)


def _of_commits(
    names: Sequence[str], base: Engine
) -> tuple[list[Patch], dict[tuple[int, int], str], list[str]]:
    """Return the patches for the commits `names`, their clashes, and notes for the user.

    The clashes map a pair of indexes into the patches to the reason why those two clash.
    """
    assert base.build
    source, base_id = Source.objects.named(base.build.source), base.build.commit
    commits = [sources.commit_of(source, name.partition("@")[2])[1] for name in names]
    patches: list[Patch] = []
    added: dict[int, set[str]] = {}
    files: dict[int, set[str]] = {}
    git_merges.require_version()
    with git_merges.merge_repository(_url(base.build)) as repository:
        git_merges.copy_commit(repository, base_id, deepen=True)
        for number, (name, commit) in enumerate(zip(names, commits, strict=True)):
            git_merges.copy_commit(repository, commit.id, deepen=True)
            twin = next((patch.name for patch in patches if patch.commit == commit.id), None)
            problem, merged = f"It is the same commit as {twin}." if twin else "", ""
            try:
                merged = git_merges.merge(repository, base_id, [commit.id]).id
            except MergeError as error:
                problem = f"It cannot be merged onto {base}: {error}."
            if not problem and source.require_bench and _lacks_bench(base.build, commit):
                problem = f"Its commit message states no bench, which source {source} requires."
            if not problem and (changed := git_merges.changed_files(repository, base_id, merged)):
                files[number] = changed
                added[number] = git_merges.new_commits(repository, base_id, commit.id)
            elif not problem:
                problem = f"It changes nothing in {base}."
            subject = one_line(commit.subject, 200)
            patches.append(Patch(name, (), commit.id, subject, merged == commit.id, problem))
        clashes = {}
        for n, m in combinations(files, 2):
            if added[n] & added[m]:
                clashes[n, m] = "they share commits"
            elif files[n] & files[m]:
                try:
                    git_merges.merge(repository, base_id, [commits[n].id, commits[m].id])
                except MergeError as error:
                    clashes[n, m] = str(error)
    unchecked = [names[n] for n in files if _stated_bench(base.build, commits[n]) is None]
    notes = [_bench_note(base.build, unchecked)]
    for n in files:
        if edited := some(git.uncommitted(source.repo, commits[n].id)):
            note = f"{names[n]} is checked out, and its {UNCOMMITTED} to {edited} are not tested."
            notes.append(storable(note))
    return patches, clashes, notes


def _stated_bench(base: Build, commit: Commit) -> int | None:
    """Return the bench that the commit's message states, or None if there is none to check.

    A stated bench applies only if `base` has a bench command and is built with its source's files.
    """
    source = Source.objects.filter(name=base.source).first()
    is_usual = base.bench_command and source and source.files == base.files
    return bench.stated(commit.message) if is_usual else None


def _lacks_bench(base: Build, commit: Commit) -> bool:
    """Return whether `commit` should state a bench and does not.

    The arena's own commits need none, nor does any commit if `base` has no bench command.
    """
    return (
        bool(base.bench_command)
        and commit.author != OWN_AUTHOR
        and not bench.stated(commit.message)
    )


def _bench_note(base: Build, unchecked: list[str]) -> str:
    """Return a note on the checking of benches. `unchecked` names the patches that state none."""
    if not base.bench_command:
        return "No patch's bench is checked, because their source has no bench command."
    if unchecked:
        return f"No stated count is known to check the bench of {', '.join(unchecked)} against."
    return "The bench of each patch's own commit is checked against its commit message."


def keep_commits(screen: Screen) -> None:
    """Copy all of a screen's commits from their source, so that this host can merge them."""
    if commits := [patch.commit for patch in screen.patches if patch.commit and not patch.problem]:
        base = Build.objects.get(engines=screen.base)
        git_merges.require_version()
        with git_merges.merge_repository(_url(base)) as repository:
            for commit_id in (base.commit, *commits):
                git_merges.copy_commit(repository, commit_id)


def make_merge(run: Run, screen: Screen, key: str) -> bool:
    """Merge the patches that `key` names onto the base, and store the result as a `Merge`.

    `key` is a value of `Patched.merge`. Return True once the merge exists. Return False if this
    host lacks a commit and is not the host that started the screen. Raise `MergeError` if git
    cannot merge them. Call this outside any transaction.
    """
    base = Build.objects.get(engines=screen.base)
    patches = [screen.patches[int(word)] for word in key.split() if word.isdecimal()]
    with git_merges.merge_repository(_url(base)) as repository:
        # Another process may have made the merge while this process waited for the repository.
        if run.merges.filter(key=key).exists():
            return True
        for commit_id in (base.commit, *(patch.commit for patch in patches)):
            if screen.host != socket.gethostname() and not repository.find(commit_id):
                return False
            git_merges.copy_commit(repository, commit_id)
        build = _build_of(repository, base, patches, key)
        Merge.objects.get_or_create(run=run, key=key, defaults={"build": build})
    return True


def _build_of(repository: Repository, base: Build, patches: Sequence[Patch], key: str) -> Build:
    """Return the `Build` of `base` with `patches` merged in, reusing one with the same tree.

    If `key` ends in "unmerged", the patch's own commit is used. Without patches, a new commit with
    the base's files is used, so that the base is built again.
    """
    ids = [patch.commit for patch in patches]
    if not patches:
        commit = git_merges.copy_of(repository, base.commit, f"Build the base anew ({uuid4().hex})")
    elif key.endswith("unmerged"):
        commit = git.describe(repository, ids[0])
    else:
        commit = git_merges.merge(repository, base.commit, ids)
    try:
        with git_trees.archive(repository, commit) as packed:
            tree = store.put_file(packed).sha256
    except git.UnreadableError as error:
        raise MergeError(str(error).rstrip(".")) from None
    if earlier := builds.with_tree(base, tree).first():
        return earlier
    stated, subject = _stated_bench(base, commit), commit.subject
    if patches and commit.id not in ids:
        subject = f"Merge {', '.join(patch.name for patch in patches)}"
    return Build.objects.create(
        source=base.source,
        commit=commit.id,
        subject=one_line(subject, 200),
        author=one_line(commit.author, 200),
        tree=tree,
        bench=stated,
        bench_origin="" if stated is None else COMMIT_MESSAGE,
        **{name: getattr(base, name) for name in Recipe.FIELDS},
    )
