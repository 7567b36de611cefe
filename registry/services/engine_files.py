"""Prepare a new engine's artifacts, by hashing them in place or copying them into the store."""

import os
import re
from dataclasses import asdict, replace
from pathlib import Path

from registry.errors import InvalidError, Remedy
from registry.inputs.text import require_line
from registry.models import Artifact, Engine
from registry.programs import agent_code, commandline, directories
from registry.services import digests, git_lfs, named_files, store
from registry.services.specs import EngineSpec, placeholders

_INTERPRETER = re.compile(
    r"(python|pypy|node|deno|java|ruby|perl|lua|julia|mono|env|sh|bash|dash|zsh)[\d.]*"
)


def build(engine: Engine, spec: EngineSpec) -> list[Artifact]:
    """Return the unsaved artifacts that `spec` gives the new `engine`.

    With `spec.store`, the files are copied into the store, and the engine's command and options are
    rewritten to use the copies. Raise InvalidError if a file cannot be read, or if the files and
    the `{artifact:NAME}` placeholders do not match.
    """
    given = (require_line(path, "An artifact's path", 4096) for path in spec.artifacts or ())
    paths = list(dict.fromkeys(Path(engine.workdir, path).absolute() for path in given))
    if spec.store and (not paths or engine.agent):
        code = _adopt_code(engine, paths, {file.name for file in spec.stored})
        paths = list(dict.fromkeys([*paths, *_own_files(engine), *code]))
    found = [_tracked(engine, path) for path in paths]
    inherited = engine.parent.artifacts.filter(path="") if engine.parent else []
    new_hashes = {file.sha256 for file in spec.stored} - {file.sha256 for file in inherited}
    if spec.store:
        if not paths and not new_hashes:
            raise InvalidError(
                "There is nothing new to store: the command and options name no file that is here.",
                Remedy("give the program by its path", "field", name="command"),
                Remedy("name the files", "artifacts"),
            )
        if engine.stateful:
            raise InvalidError(
                "A stateful engine writes to its files, and stored ones never change. Register it "
                "without storing them.",
                Remedy("make fixed versions", "freeze", engine=engine),
            )
        _point_at_copies(engine, paths)
    local, uploaded = [path.name for path in paths], [file.name for file in spec.stored]
    _require_named(engine, local + uploaded, local + uploaded if spec.store else uploaded)
    for file in spec.stored:
        if file.sha256 in new_hashes:
            with store.open_stored(file.sha256) as content:
                if file.directory:
                    directories.require_packed(content, file.name)
                else:
                    git_lfs.require_no_pointer(file.name, content)
    stored = [*spec.stored, *map(store.put_file, paths if spec.store else ())]
    copies = [Artifact(engine=engine, **asdict(file)) for file in stored]
    return copies if spec.store else found + copies


def _adopt_code(engine: Engine, artifacts: list[Path], stored: set[str]) -> list[Path]:
    """Make an agent import stored copies of its own modules, and return the paths to copy."""
    if not (agent := engine.agent) or not (code := agent.code(engine.workdir, artifacts)):
        return []
    paths = [path for path in code.to_copy() if path.name not in stored]
    if agent.module:
        if not agent_code.module_in(Path(engine.workdir), agent.module):
            # The agent is an installed package, and a copy may not work in another location.
            return []
        agent = replace(agent, file="")
    imports = (*agent.imports, *(f"{{artifact:{path.name}}}" for path in paths))
    engine.command = replace(agent, imports=imports).command
    return paths


def _own_files(engine: Engine) -> list[Path]:
    """Return the files that the engine names and that can be copied into the store.

    Programs from the PATH and interpreters are left out, because copies of them do not run.
    """
    files, program = named_files.find(engine), commandline.split(engine.command)[0]
    excluded = set(named_files.installed(engine))
    if _INTERPRETER.fullmatch(Path(program).name):
        excluded.add(program)
    if (agent := engine.agent) and agent.module:
        # The agent's module is imported from where it is installed.
        excluded.add(agent.file)
    return list(dict.fromkeys(path for name, path in files.items() if name not in excluded))


def _tracked(engine: Engine, path: Path) -> Artifact:
    """Hash the file or directory `path`, and return an unsaved artifact that tracks it in place."""
    try:
        digest = digests.of(path)
        if path.is_file():
            with path.open("rb") as file:
                git_lfs.require_no_pointer(str(path), file)
    except OSError as error:
        raise InvalidError(f"Cannot read artifact {path}: {error.strerror}.") from None
    place = {"name": path.name, "path": str(path), "directory": path.is_dir()}
    return Artifact(engine=engine, **place, **asdict(digest))


def _point_at_copies(engine: Engine, paths: list[Path]) -> None:
    """Turn every mention of these files in the command and options into its placeholder."""
    copies = {os.path.realpath(path): f"{{artifact:{path.name}}}" for path in paths}

    def rewrite(word: str) -> str:
        return commandline.replace_path(
            word, engine.workdir, lambda path: copies.get(os.path.realpath(path))
        )

    engine.command = commandline.join([rewrite(word) for word in commandline.split(engine.command)])
    engine.options = [[name, rewrite(value)] for name, value in engine.options]


def _require_named(engine: Engine, names: list[str], stored: list[str]) -> None:
    """Raise InvalidError unless the engine's placeholders and its artifacts match.

    `names` are the file names of all its artifacts, and `stored` those that the site has copied.
    Each `{artifact:NAME}` must match exactly one of `names`, and each file in `stored` must be used
    by the engine or its build. An agent uses all of its artifacts, since it gets them by name.
    """
    used = placeholders(engine.command, engine.options)
    if engine.agent:
        if twice := [name for name in names if names.count(name) > 1]:
            raise InvalidError(f"An agent gets its files by name, and two are called {twice[0]}.")
        used |= set(names)
    for name in sorted(used):
        if names.count(name) != 1:
            raise InvalidError(
                f"{{artifact:{name}}} must match the file name of exactly one artifact "
                f"(there are: {', '.join(names) or 'none'})."
            )
    for name in stored:
        if name not in used and not (engine.build and name in engine.build.files):
            raise InvalidError(
                f"Nothing tells {engine} to read the stored copy of {name}. Write "
                f"{{artifact:{name}}} in its command or in an option."
            )
