"""Registering a pool's engines, and finding and changing them."""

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
        """Its `files` and an agent's code are uploaded, so they may be overwritten afterwards.

        With a `parent` it is a clone.
        """
        more: Json = dict(keywords)
        limit = given({name: more.pop(name, None) for name in SEARCH_LIMITS})
        if more.pop("no_limit", False) or limit:
            more["limit"] = limit
        if isinstance(files, str | PathLike):
            files = [files]
        named = files.items() if isinstance(files, Mapping) else ((Path(f).name, f) for f in files)
        uploads = [(name, Path(path)) for name, path in named]
        workdir = Path.cwd()
        target, _, function = (agent or "").rpartition(":")
        own: Path | None
        if target.endswith(".py"):
            own, module = Path(target).absolute(), ""
        else:
            own, module = agent_code.module_in(workdir, target), target
        if own:
            beside = [path.absolute() for name, path in uploads if name == path.name]
            code = agent_code.of(own, module, workdir, beside).to_copy()
            if not module:
                uploads = [(own.name, own), *(one for one in uploads if one[1].absolute() != own)]
                agent, workdir = f"{own.name}:{function}", own.parent
            code = [path for path in code if path.name not in dict(uploads)]
            uploads += [(path.name, path) for path in code]
            more["imports"] = [path.name for path in code]
        if self._is_local and (agent or command):
            more.setdefault("workdir", str(workdir))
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
        return Engine.of(self._connection.create(route, id=id, pool=self.name, **body, **more))

    def engines(self, *, series: str | None = None) -> list[Engine]:
        rows = self._connection.each("engines/", pool=self.name, series=series)
        return [Engine.of(row) for row in rows]

    def latest(self, *, series: str | None = None) -> Engine | None:
        """Return the engine with the highest step, or None if no engine has a step."""
        query = {"pool": self.name, "series": series, "sort": "step", "page_size": 1}
        rows = self._connection.get("engines/", **query)["results"]
        return Engine.of(rows[0]) if rows else None

    def latest_step(self, *, series: str | None = None) -> int | None:
        engine = self.latest(series=series)
        return engine.step if engine else None

    def engine(self, id: str) -> Engine:
        found = Engine.of(self._connection.get(f"engines/{quote(id, safe='')}/"))
        if found.pool != self.name:
            raise NotFoundError(f"{id} is in pool {found.pool}, not {self.name}.")
        return found

    def download(self, engine: Named, name: str, path: AnyPath) -> None:
        """Save the stored file of this name that an engine plays with, such as its weights."""
        stored = {a["name"]: a for a in self.engine(str(engine)).data["artifacts"] if a["stored"]}
        if name not in stored:
            known = some(list(stored)) or "none"
            raise NotFoundError(f"{engine} has no stored file {name} (its files: {known}).")
        self._connection.download(f"artifacts/{stored[name]['sha256']}/", Path(path))

    def enable(self, engine: Named, enabled: bool = True, *, reason: str = "") -> None:
        """Enable or disable the engine. `reason` is kept in the audit log."""
        route = f"engines/{quote(str(engine), safe='')}/"
        self._connection.change(route, enabled=enabled, reason=reason)

    def set_series(self, engine: Named, series: str) -> None:
        """Correct the engine's series. An empty one takes it out of its series."""
        self._connection.change(f"engines/{quote(str(engine), safe='')}/", series=series)

    def set_family(self, engine: Named, family: str) -> None:
        """Correct the engine's family. An empty one is guessed from its name again."""
        self._connection.change(f"engines/{quote(str(engine), safe='')}/", family=family)

    def probe(self, engine: Named, *, strict: bool = False) -> Probe:
        """Ask the engine for one move, or with `strict` check that it keeps to UCI."""
        route = f"engines/{quote(str(engine), safe='')}/probe/"
        return Probe.of(self._connection.act(route, strict=strict))

    def _program(self, path: str) -> str:
        return str(Path(path).absolute()) if self._is_local and "/" in path else path


def _as_json(value: object) -> object:
    """Return a meta value as JSON has it, or else as text, which a date or a NaN becomes."""

    def plain(part: Any) -> object:
        return part.tolist() if hasattr(part, "tolist") else str(part)

    try:
        return json.loads(json.dumps(value, default=plain, allow_nan=False))
    except (TypeError, ValueError):
        return str(value)
