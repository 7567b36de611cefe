"""A screen's patches: what their names stand for, which of them clash, and their merges."""

import socket
from collections.abc import Iterator, Sequence
from itertools import combinations
from uuid import uuid4

from matches.experiments.screen import Patch, Screen
from matches.experiments.screen_request import MAX_PATCHES, Found, ScreenRequest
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


def find(request: ScreenRequest, base: Engine) -> Found:
    """Ask git about the request's commits, and keep them for the merges. Take no lock first."""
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
    for (n, one), (m, other) in combinations(enumerate(patches), 2):
        if one.option and other.option and one.option[0].casefold() == other.option[0].casefold():
            clashes[n, m] = "they set the same option"
    return Found(patches, clashes, notes, socket.gethostname())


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
    source = Source.objects.named(build.source)
    return git_credentials.unmasked(source.name, source.repo)


def _of_commits(
    names: Sequence[str], base: Engine
) -> tuple[list[Patch], dict[tuple[int, int], str], list[str]]:
    """Return the patches, why any two of them clash, and notes on their benches."""
    assert base.build
    source, base_id = Source.objects.named(base.build.source), base.build.commit
    commits = [sources.commit_of(source, name.partition("@")[2])[1] for name in names]
    patches: list[Patch] = []
    added: dict[int, set[str]] = {}
    files: dict[int, set[str]] = {}
    git_merges.require_version()
    with git_merges.workshop(_url(base.build)) as own:
        git_merges.take_in(own, base_id, deepen=True)
        for number, (name, commit) in enumerate(zip(names, commits, strict=True)):
            git_merges.take_in(own, commit.id, deepen=True)
            twin = next((one.name for one in patches if one.commit == commit.id), None)
            problem, merged = f"It is the same commit as {twin}." if twin else "", ""
            try:
                merged = git_merges.merge(own, base_id, [commit.id]).id
            except MergeError as error:
                problem = f"It cannot be merged onto {base}: {error}."
            if not problem and source.require_bench and _lacks_bench(base.build, commit):
                problem = f"Its commit message states no bench, which source {source} requires."
            if not problem and (changed := git_merges.changed_files(own, base_id, merged)):
                files[number] = changed
                added[number] = git_merges.new_commits(own, base_id, commit.id)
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
                    git_merges.merge(own, base_id, [commits[n].id, commits[m].id])
                except MergeError as error:
                    clashes[n, m] = str(error)
    unchecked = [names[n] for n in files if _stated_bench(base.build, commits[n]) is None]
    notes = [_bench_note(base.build, unchecked)]
    for n in files:
        if edited := some(git.uncommitted(source.repo, commits[n].id)):
            told = f"{names[n]} is checked out, and its {UNCOMMITTED} to {edited} are not tested."
            notes.append(storable(told))
    return patches, clashes, notes


def _stated_bench(base: Build, commit: Commit) -> int | None:
    """Return the count in a commit's message, if it holds for the way that the base is built."""
    source = Source.objects.filter(name=base.source).first()
    is_usual = base.bench_command and source and source.files == base.files
    return bench.stated(commit.message) if is_usual else None


def _lacks_bench(base: Build, commit: Commit) -> bool:
    """Return whether a commit that a developer has made states no count."""
    return (
        bool(base.bench_command)
        and commit.author != OWN_AUTHOR
        and not bench.stated(commit.message)
    )


def _bench_note(base: Build, unchecked: list[str]) -> str:
    if not base.bench_command:
        return "No patch's bench is checked, because their source has no bench command."
    if unchecked:
        return f"No stated count is known to check the bench of {', '.join(unchecked)} against."
    return "The bench of each patch's own commit is checked against its commit message."


def keep_commits(screen: Screen) -> None:
    """Copy all of a screen's commits from their source, so that this host can merge them."""
    if commits := [one.commit for one in screen.patches if one.commit and not one.problem]:
        base = Build.objects.get(engines=screen.base)
        git_merges.require_version()
        with git_merges.workshop(_url(base)) as own:
            for commit_id in (base.commit, *commits):
                git_merges.take_in(own, commit_id)


def make_merge(run: Run, screen: Screen, key: str) -> bool:
    """Store the tree with this key, outside any transaction. Raises MergeError.

    Return False on a host that lacks the commits, unless it is the one where they were named.
    """
    base = Build.objects.get(engines=screen.base)
    patches = [screen.patches[int(word)] for word in key.split() if word.isdecimal()]
    with git_merges.workshop(_url(base)) as own:
        # Another process may have made it while this one waited for the repository.
        if run.merges.filter(key=key).exists():
            return True
        for commit_id in (base.commit, *(patch.commit for patch in patches)):
            if screen.host != socket.gethostname() and not own.find(commit_id):
                return False
            git_merges.take_in(own, commit_id)
        build = _build_of(own, base, patches, key)
        Merge.objects.get_or_create(run=run, key=key, defaults={"build": build})
    return True


def _build_of(own: Repository, base: Build, patches: Sequence[Patch], key: str) -> Build:
    ids = [patch.commit for patch in patches]
    if not patches:
        commit = git_merges.copy_of(own, base.commit, f"Build the base anew ({uuid4().hex})")
    elif key.endswith("unmerged"):
        commit = git.describe(own, ids[0])
    else:
        commit = git_merges.merge(own, base.commit, ids)
    try:
        with git_trees.archive(own, commit) as packed:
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
