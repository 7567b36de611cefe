"""The specification of a new engine, and the rules for what a clone inherits from its parent."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from registry import games
from registry.conditions import Given
from registry.errors import InvalidError
from registry.inputs.fields import declare, declared
from registry.inputs.options import Option, changed_options
from registry.inputs.text import require_line
from registry.models import Artifact, Build, Engine
from registry.programs import agents, commandline
from registry.services.store import StoredFile


def _advanced(*described: Any, **details: Any) -> Any:
    return declare(None, *described, advanced=True, **details)


@dataclass(frozen=True)
class EngineSpec:
    """A request for a new engine. None means the default, or for a clone the parent's value.

    A clone does not inherit `name`, `rating`, `step` or `meta`.
    """

    id: str
    command: str | None = declare(
        None,
        str,
        "CMD",
        "starts the engine, without a shell; {seed} becomes a fresh seed for each game, and "
        "{artifact:NAME} the path of that artifact",
    )
    agent: str | None = declare(
        None, str, "FILE.py:FUNCTION", "a Python function, as FILE.py:FUNCTION or module:function"
    )
    protocol: str | None = _advanced(
        str, "", "what the command speaks; by default it is detected", choices=games.PROTOCOLS
    )
    python: str | None = _advanced(str, "PATH", "the agent's interpreter; by default the worker's")
    workdir: str | None = _advanced(
        str, "DIR", "where it runs; default: the current directory, or from the site a scratch one"
    )
    name: str | None = _advanced(str, "NAME", "shown in records; by default the ID")
    family: str | None = _advanced(
        str, "NAME", "the program that it is a version of; by default guessed from the name"
    )
    play_on: bool | None = _advanced(
        bool, "", "give the imported player with this ID a command; it keeps its games and rating"
    )
    rating: float | None = _advanced(float, "R", "the rating to start at; by default 1500")
    step: int | None = _advanced(int, "N", "how far it was trained")
    series: str | None = _advanced(str, "NAME", "its training run, a line on the learning curve")
    training: bool | None = _advanced(bool, "", "it plays only unrated games")
    stateful: bool | None = _advanced(
        bool, "", "it writes to its files, so it plays one game at a time"
    )
    white_pov: bool | None = _advanced(bool, "", "its scores are from White's side")
    max_parallel: int | None = _advanced(int, "N", "the most games at once; 0 is no cap")
    imports: Sequence[str] = ()
    """The names of stored files that are the agent's code, and not its data."""
    pool: str | None = None
    options: Sequence[Option] = ()
    complete: bool = False
    """Whether the spec lists all of a clone's options and files, so that none are inherited."""
    artifacts: Sequence[str] | None = None
    """The paths of artifacts on this host, relative to the working directory."""
    stored: Sequence[StoredFile] = ()
    """Artifacts that are in the store already."""
    store: bool = False
    """Whether the engine plays with copies in the store. The files in `artifacts` are copied, or
    else those that the command and options name."""
    untracked: Sequence[str] = ()
    """The files in the command and options that may change, relative to the working directory."""
    enabled: bool = True
    limit: Given | None = None
    """The engine's own search limit, which overrides a run's. An empty one drops the parent's."""
    build: Build | None = None
    meta: Mapping[str, Any] = field(default_factory=dict)
    """The user's own notes. Like `step`, they describe one version, so no clone inherits them."""


ENGINE_FIELDS = declared(EngineSpec)
"""The declared fields of `EngineSpec`, each of which is a flag, a form field and an API key."""


def inherit(source: Engine, spec: EngineSpec) -> EngineSpec:
    """Return a clone's `spec`, with whatever it leaves unset taken from its parent `source`.

    The name, the rating, the step and the meta are not inherited. Options and files are merged with
    the parent's, unless `spec.complete` is set.
    """
    stateful = source.stateful if spec.stateful is None else spec.stateful
    cap = source.max_parallel if stateful == source.stateful else None
    spec = replace(
        _with_program(source, spec),
        pool=spec.pool or source.pool.name,
        workdir=source.workdir if spec.workdir is None else spec.workdir,
        training=source.training if spec.training is None else spec.training,
        stateful=stateful,
        family=source.given_family if spec.family is None else spec.family,
        series=source.series if spec.series is None else spec.series,
        white_pov=source.white_pov if spec.white_pov is None else spec.white_pov,
        limit=source.limit if spec.limit is None else spec.limit,
        build=source.build,
        max_parallel=cap if spec.max_parallel is None else spec.max_parallel,
    )
    if spec.complete:
        return spec
    return _with_files(source, replace(spec, options=changed_options(source.options, spec.options)))


def _with_program(source: Engine, spec: EngineSpec) -> EngineSpec:
    """Return `spec` with the command or the agent of `source`, unless it names its own."""
    if not (agent := source.agent):
        if spec.agent:
            return spec
        command = source.command if spec.command is None else spec.command
        protocol = source.protocol if spec.protocol is None else spec.protocol
        return replace(spec, command=command, protocol=protocol)
    if spec.command is not None:
        return spec
    python = agent.python if spec.python is None else spec.python
    stored = [
        name for placeholder in agent.imports for name in commandline.artifact_names(placeholder)
    ]
    imports = spec.imports or (stored if spec.agent in (None, "", str(agent)) else ())
    return replace(spec, agent=spec.agent or str(agent), python=python, imports=imports)


def program(spec: EngineSpec) -> tuple[str, str]:
    """Return the command and the protocol to store for `spec`. An empty protocol is detected later.

    Raise InvalidError if `spec` mixes the settings of an agent with those of a command.
    """
    if not spec.agent:
        if spec.python:
            raise InvalidError("--python is for an --agent.", fields=["python", "agent"])
        if spec.protocol and spec.protocol not in games.PROTOCOLS:
            raise InvalidError(f"The protocol must be one of {', '.join(games.PROTOCOLS)}.")
        command = commandline.with_quoted_names(spec.command or "", spec.workdir or "")
        return command, spec.protocol or ""
    if spec.command or spec.protocol:
        problem = "An --agent takes neither a --command nor a --protocol."
        raise InvalidError(problem, fields=["agent", "command", "protocol"])
    agent = agents.Agent.parse(require_line(spec.agent, "The agent", 4096), spec.python)
    stored = {file.name for file in spec.stored}
    return agent.located(spec.workdir or "", stored, spec.imports).command, agents.PROTOCOL


def _with_files(source: Engine, spec: EngineSpec) -> EngineSpec:
    """Return `spec` with the files that a clone inherits from its parent `source`.

    The clone gets the parent's tracked files unless it names others, and the stored files that it
    still uses. A new file replaces the parent's file of the same name. An agent uses every file
    that it is given, so new data files replace all of the parent's files except its code.
    """
    new = {file.name for file in spec.stored} | {Path(p).name for p in spec.artifacts or ()}
    files = [file for file in source.artifacts.all() if file.name not in new]
    used = placeholders(
        spec.command or (shlex.quote(spec.agent) if spec.agent else ""), spec.options
    )
    if source.build:
        used |= source.build.files_read()
    if spec.agent:
        used |= set(spec.imports)
        has_new_data = any(not name.endswith(".py") for name in new)
        files = [f for f in files if not has_new_data or f.name in used or f.name.endswith(".py")]
        used |= {file.name for file in files}
    stored = [stored_file(file) for file in files if file.stored and file.name in used]
    tracked = [file.path for file in files if not file.stored]
    artifacts = tracked if spec.artifacts is None else list(spec.artifacts)
    if spec.agent and spec.artifacts is not None:
        artifacts += tracked
    return replace(spec, artifacts=artifacts, stored=[*stored, *spec.stored])


def stored_file(artifact: Artifact) -> StoredFile:
    return StoredFile(artifact.name, artifact.sha256, artifact.directory)


def placeholders(command: str, options: Sequence[Option]) -> set[str]:
    """Return the NAME of each `{artifact:NAME}` in `command` and in the values of `options`."""
    whole = commandline.with_quoted_names(command, "")
    words = [*commandline.split(whole), *(value for _, value in options)]
    return {name for word in words for name in commandline.artifact_names(word)}
