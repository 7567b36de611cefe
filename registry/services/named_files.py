"""Find the files on this host that an engine's command and options name."""

import os
import shlex
import shutil
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from registry.programs import agent_code, agents, commandline

_SHELLS = {"sh", "bash", "dash", "zsh"}
_WRAPPERS = {
    *("chrt", "env", "exec", "ionice", "nice", "nohup", "numactl", "prlimit", "setsid"),
    *("stdbuf", "taskset", "time", "timeout", "valgrind", "wine", *_SHELLS),
}
"""The programs that only start another program."""


class Launch(Protocol):
    """The attributes of an `Engine` or a job's `Seat` that say how an engine is started."""

    @property
    def command(self) -> str: ...
    @property
    def protocol(self) -> str: ...
    @property
    def workdir(self) -> str: ...
    @property
    def options(self) -> Sequence[Sequence[str]]: ...
    @property
    def untracked(self) -> Collection[str]: ...


def program(engine: Launch) -> Path | None:
    """Return the path of the engine's program, or None if it is not on this host.

    A program that is a placeholder, such as `{out}` or `{artifact:NAME}`, also gives None.
    """
    word = commandline.split(engine.command)[0]
    if "/" in word:
        return _existing(engine, word)
    found = shutil.which(word)
    return Path(found).absolute() if found else None


def lacks_program(engine: Launch) -> bool:
    """Return whether the engine has no command, or this host lacks its program or agent file."""
    return not engine.command or bool(lacking(engine))


def lacking(engine: Launch) -> str:
    """Return what this host lacks to start the engine, as in `the program ./engine`, or else ""."""
    word = commandline.split(engine.command)[0]
    # A placeholder's file is fetched or built when needed, so it never counts as missing.
    if not commandline.placeholders(word) and program(engine) is None:
        return f"the program {word}"
    if engine.protocol == agents.PROTOCOL:
        agent = agents.Agent.from_command(engine.command)
        if not (
            agent.module or commandline.placeholders(agent.file) or _existing(engine, agent.file)
        ):
            return f"the agent's file {agent.file}"
    return ""


def find(engine: Launch) -> dict[str, Path]:
    """Return the existing files that the engine's command and options name, by the written name.

    The program comes first. Files in `engine.untracked` are left out.
    """
    first, *arguments = _words(engine)
    found = {first: path} if (path := program(engine)) else {}
    found |= installed(engine)
    for word in (*arguments, *(value for _, value in engine.options)):
        for name in commandline.possible_paths(word):
            if path := _existing(engine, name):
                found[name] = path
                break
    return {name: path for name, path in found.items() if not is_untracked(engine, path)}


def with_modules(engine: Launch, artifacts: Iterable[str]) -> dict[str, Path]:
    """Return the files from `find`, plus the own modules that an agent imports.

    Modules in or under the paths in `artifacts` are left out, since they are tracked already.
    """
    found = find(engine)
    if engine.protocol != agents.PROTOCOL:
        return found
    paths = [Path(path) for path in artifacts if path]
    agent = agents.Agent.from_command(engine.command)
    if agent.module and agent.file and not _existing(engine, agent.file):
        return found | _installed_elsewhere(engine, agent)
    code = agent.code(engine.workdir, paths)
    return found | modules(engine, code.files if code else (), [*paths, *found.values()])


def _installed_elsewhere(engine: Launch, agent: agents.Agent) -> dict[str, Path]:
    """Return the modules of an agent that is installed here at another path than its command has.

    Each is named as if it were at the command's path, so that hosts can be compared.
    """
    here = replace(agent, file=agent.module_file(engine.workdir))
    if not (code := here.code(engine.workdir)):
        return {}
    ours = agent_code.outermost(Path(here.file), agent.module).parent
    theirs = agent_code.outermost(Path(agent.file), agent.module).parent
    own = (file for file in code.files if file.is_relative_to(ours))
    moved = {Path(os.path.normpath(theirs / file.relative_to(ours))): file for file in own}
    others = modules(engine, moved, [Path(agent.file)])
    return {agent.file: Path(here.file)} | {name: moved[path] for name, path in others.items()}


def modules(engine: Launch, files: Iterable[Path], tracked: Iterable[Path]) -> dict[str, Path]:
    """Return an agent's module `files`, by the names under which they are pinned.

    A file in the working directory has a relative name. Files in or under the `tracked` paths are
    left out, and so are those in `engine.untracked`.
    """
    workdir, known = Path(engine.workdir), {Path(os.path.normpath(path)) for path in tracked}
    return {
        str(file.relative_to(workdir) if file.is_relative_to(workdir) else file): file
        for file in sorted(Path(os.path.normpath(file)) for file in files)
        if known.isdisjoint((file, *file.parents)) and not is_untracked(engine, file)
    }


def is_module(name: str) -> bool:
    """Return whether a pinned file is Python code. Code is never an engine's own output."""
    return name.endswith(agent_code.SUFFIXES)


def installed(engine: Launch) -> dict[str, Path]:
    """Return the programs that the command takes from the PATH, by name.

    `nice -n 5 stockfish` has two: the wrapper and the engine.
    """
    found = {}
    for word in _words(engine):
        if word.startswith("{"):
            # The program is stored or built, so the words after it are only its arguments.
            break
        if word.startswith("-"):
            continue
        path = shutil.which(Path(engine.workdir, word) if "/" in word else word)
        if path and "/" not in word:
            found[word] = Path(path).absolute()
        if path and Path(word).name not in _WRAPPERS:
            break
    return found


def is_system_wrapper(path: Path) -> bool:
    """Return whether the file is one such as `/usr/bin/nice`, which only starts the engine."""
    return path.name in _WRAPPERS and str(path.parent) in ("/bin", "/usr/bin")


def full_path(engine: Launch, name: str) -> str:
    """Return the full, normalized path of the file `name`, as `Engine.untracked` holds it.

    A program that the command takes from the PATH is looked up there.
    """
    return os.path.normpath(installed(engine).get(name) or Path(engine.workdir, name).absolute())


def is_untracked(engine: Launch, path: Path) -> bool:
    """Return whether `path` is one of the engine's files that are allowed to change."""
    return os.path.normpath(path) in engine.untracked


def _words(engine: Launch) -> list[str]:
    """Return the command's words, followed by those of the script in any `sh -c SCRIPT`."""
    words = commandline.split(engine.command)
    for shell, flag, script in zip(words, words[1:], words[2:], strict=False):
        if Path(shell).name in _SHELLS and flag == "-c":
            with suppress(ValueError):
                return words + shlex.split(script)
    return words


def _existing(engine: Launch, name: str) -> Path | None:
    path = Path(engine.workdir, name)
    # Unlike Path.is_file, this does not raise for a word that is too long for a file name.
    return path if path.is_absolute() and os.path.isfile(path) else None  # noqa: PTH113
