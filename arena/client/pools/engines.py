"""The methods of `Pool` that register, find and change engines."""

import json
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Unpack
from urllib.parse import quote

from arena.client.connection import Json, given
from arena.client.values import AnyPath, Engine, EngineKeywords, Probe
from registry.conditions import SEARCH_LIMITS
from registry.errors import NotFoundError
from registry.inputs.text import some
from registry.programs import agent_code

from .settings import Named, Options, PoolSettings, option_pairs


class PoolEngines(PoolSettings):
    """The part of `Pool` that registers, finds and changes engines."""

    def register(
        self,
        id: str,
        *,
        agent: str | None = None,
        command: str | None = None,
        files: Iterable[AnyPath] | Mapping[str, AnyPath] = (),
        options: Options | None = None,
        step: int | None = None,
        meta: Options | None = None,
        python: AnyPath | None = None,
        parent: Named | None = None,
        **keywords: Unpack[EngineKeywords],
    ) -> Engine:
        """Register an engine under `id` in this pool, and return it.

        Give either the `command` that starts the engine, or an `agent`: a Python function named as
        `FILE.py:FUNCTION` or `module:function`. `python` is the agent's interpreter. With a
        `parent`, the new engine is a clone, and takes what you leave out from that engine.

        Registering the very same setup again returns the existing engine. Raise ConflictError if
        `id` is taken by a different setup.

        `files` are the engine's own files, such as its weights, as paths or as a mapping from names
        to paths. They are uploaded, and so is an agent's code in a `.py` file or in the working
        directory. You may therefore overwrite them afterwards.

        `options` are the engine's options by name. `step` says how far it was trained. `meta` holds
        your own notes, and a value that JSON cannot hold is stored as text. The other keywords are
        flags of `arena register`, such as `series`.
        """
        fields: Json = dict(keywords)
        limit = given({name: fields.pop(name, None) for name in SEARCH_LIMITS})
        if fields.pop("no_limit", False) or limit:
            fields["limit"] = limit
        if isinstance(files, str | PathLike):
            files = [files]
        named = files.items() if isinstance(files, Mapping) else ((Path(f).name, f) for f in files)
        uploads = [(name, Path(path)) for name, path in named]
        workdir = Path.cwd()
        target, _, function = (agent or "").rpartition(":")
        agent_file: Path | None
        if target.endswith(".py"):
            agent_file, module = Path(target).absolute(), ""
        else:
            agent_file, module = agent_code.module_in(workdir, target), target
        if agent_file:
            beside = [path.absolute() for name, path in uploads if name == path.name]
            code = agent_code.of(agent_file, module, workdir, beside).to_copy()
            if not module:
                uploads = [
                    (agent_file.name, agent_file),
                    *(upload for upload in uploads if upload[1].absolute() != agent_file),
                ]
                agent, workdir = f"{agent_file.name}:{function}", agent_file.parent
            code = [path for path in code if path.name not in dict(uploads)]
            uploads += [(path.name, path) for path in code]
            fields["imports"] = [path.name for path in code]
        if self._is_local and (agent or command):
            fields.setdefault("workdir", str(workdir))
        body: Json = {
            "agent": agent,
            "command": command,
            "stored": [self._store(name, path) for name, path in uploads],
            "options": option_pairs(options),
            "step": step,
            "meta": meta and {key: _as_json(value) for key, value in meta.items()},
            "python": python and self._program(str(python)),
        }
        route = f"engines/{quote(str(parent), safe='')}/clone/" if parent else "engines/"
        return Engine.of(self._connection.create(route, id=id, pool=self.name, **body, **fields))

    def engines(self, *, series: str | None = None) -> list[Engine]:
        """Return the pool's engines, or only the engines of one `series`."""
        rows = self._connection.each("engines/", pool=self.name, series=series)
        return [Engine.of(row) for row in rows]

    def latest(self, *, series: str | None = None) -> Engine | None:
        """Return the engine with the highest `step`, or None if no engine has a step.

        With `series`, look only at the engines of that series.
        """
        query = {"pool": self.name, "series": series, "sort": "step", "page_size": 1}
        rows = self._connection.get("engines/", **query)["results"]
        return Engine.of(rows[0]) if rows else None

    def latest_step(self, *, series: str | None = None) -> int | None:
        """Return the highest `step` in the pool or in one `series`, or None if there is none."""
        engine = self.latest(series=series)
        return engine.step if engine else None

    def engine(self, id: str) -> Engine:
        """Return the engine with this `id`. Raise NotFoundError if it is not in this pool."""
        found = Engine.of(self._connection.get(f"engines/{quote(id, safe='')}/"))
        if found.pool != self.name:
            raise NotFoundError(f"{id} is in pool {found.pool}, not {self.name}.")
        return found

    def download(self, engine: Named, name: str, path: AnyPath) -> None:
        """Save the stored file `name` of `engine`, such as its weights, at `path`.

        Raise NotFoundError if the engine has no stored file of that name.
        """
        stored = {a["name"]: a for a in self.engine(str(engine)).data["artifacts"] if a["stored"]}
        if name not in stored:
            known = some(list(stored)) or "none"
            raise NotFoundError(f"{engine} has no stored file {name} (its files: {known}).")
        self._connection.download(f"artifacts/{stored[name]['sha256']}/", Path(path))

    def enable(self, engine: Named, enabled: bool = True, *, reason: str = "") -> None:
        """Enable `engine`, or disable it if `enabled` is False.

        A disabled engine gets no new matches, but keeps those that are scheduled already. `reason`
        goes into the audit log.
        """
        route = f"engines/{quote(str(engine), safe='')}/"
        self._connection.change(route, enabled=enabled, reason=reason)

    def set_series(self, engine: Named, series: str) -> None:
        """Move `engine` to another `series`. An empty string takes it out of its series."""
        self._connection.change(f"engines/{quote(str(engine), safe='')}/", series=series)

    def set_family(self, engine: Named, family: str) -> None:
        """Set the `family` of `engine`, which groups the versions of one program.

        With an empty string, the family is guessed from the engine's name again.
        """
        self._connection.change(f"engines/{quote(str(engine), safe='')}/", family=family)

    def probe(self, engine: Named, *, strict: bool = False) -> Probe:
        """Start `engine`, ask it for one move, and return the outcome.

        With `strict`, check that the engine follows UCI. A failed probe raises nothing: the result
        is false, and its `problem` says why.
        """
        route = f"engines/{quote(str(engine), safe='')}/probe/"
        return Probe.of(self._connection.act(route, strict=strict))

    def _program(self, path: str) -> str:
        """Return a program's `path` as the site needs it: absolute if the site is local.

        A bare name without a slash is left as it is.
        """
        return str(Path(path).absolute()) if self._is_local and "/" in path else path


def _as_json(value: object) -> object:
    """Return `value` as a plain JSON value. What JSON lacks, such as a date or NaN, is text."""

    def plain(part: Any) -> object:
        return part.tolist() if hasattr(part, "tolist") else str(part)

    try:
        return json.loads(json.dumps(value, default=plain, allow_nan=False))
    except (TypeError, ValueError):
        return str(value)
