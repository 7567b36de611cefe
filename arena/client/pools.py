"""All that happens within one pool."""

import hashlib
import json
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, Unpack
from urllib.parse import quote

from registry.conditions import CONDITIONS, SEARCH_LIMITS
from registry.errors import ConflictError, InvalidError, NotFoundError
from registry.formats import folders
from registry.inputs.text import UNCOMMITTED, some
from registry.programs import agent_code

from . import archives
from .connection import Connection, Json, given
from .runs import FIRST_PAUSE, LONGEST_PAUSE, Comparison, Gate, Run, Screen, SpeedTest, Tuning
from .selfplay import Bookmark, SelfPlay, prepare_folder
from .values import (
    AnyPath,
    Conditions,
    Engine,
    EngineKeywords,
    Game,
    Imported,
    Leaderboard,
    PoolKeywords,
    Probe,
    RatedKeywords,
    RunKeywords,
    Standing,
    TestKeywords,
)

Named = Engine | str
Options = Mapping[str, object]
Files = Mapping[str, AnyPath] | AnyPath
"""Files by the names of the artifacts that they replace, or the file for an engine's only one."""


class Pool:
    """A method that starts games takes playing conditions as keywords, and returns at once."""

    def __init__(self, connection: Connection, name: str, *, is_local: bool) -> None:
        self._connection, self.name, self._is_local = connection, name, is_local
        self._route = f"pools/{quote(name, safe='')}/"

    def __repr__(self) -> str:
        return f"<Pool {self.name}>"

    @property
    def champion(self) -> str | None:
        """Its ID, as the site has it now."""
        champion: str | None = self._connection.get(self._route)["champion"]
        return champion

    def update(self, *, game: str | None = None, **settings: Unpack[PoolKeywords]) -> None:
        """Change the pool. Nothing is sent if it has these settings already."""
        self._fit(self._connection.get(self._route), {"game": game, **settings})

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
            "options": _pairs(options),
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

    def runs(
        self,
        *,
        kind: str | None = None,
        status: str | None = None,
        engine: Named | None = None,
        series: str | None = None,
    ) -> list[Run]:
        """Return the runs of every kind, newest first. `series` is that of a run's engine."""
        query = {"kind": kind, "status": status, "engine": _id(engine), "series": series}
        rows = self._connection.each("runs/", pool=self.name, **query)
        return [
            SelfPlay(self._connection, "selfplay-runs/", row)
            if row["kind"] == "selfplay"
            else Run(self._connection, "runs/", row)
            for row in rows
        ]

    def tests(
        self, *, candidate: Named | None = None, series: str | None = None
    ) -> list[Gate | Comparison]:
        """Return the gates and comparisons, newest first. `series` is that of the candidate."""
        query = {"pool": self.name, "candidate": _id(candidate), "series": series}
        found: list[Gate | Comparison] = []
        for kind, route in ((Gate, "gates/"), (Comparison, "comparisons/")):
            rows = self._connection.each(route, **query)
            found += [kind(self._connection, route, row) for row in rows]
        return sorted(found, key=lambda test: -test.data["id"])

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

    def merge(self, old: Named, new: Named, *, reason: str = "") -> None:
        """Count the games of `old` for `new`, until `unmerge` undoes it."""
        route = f"engines/{quote(str(old), safe='')}/merge/"
        self._connection.act(route, into=str(new), reason=reason)

    def unmerge(self, old: Named, *, reason: str = "") -> None:
        self._connection.act(f"engines/{quote(str(old), safe='')}/unmerge/", reason=reason)

    def import_games(self, *paths: AnyPath, one_list: bool = False) -> Imported:
        """Import PGN files and folders as one run. If a file cannot be read, none is imported."""
        named = [Path(path) for path in paths]
        files, left = folders.game_files(named)
        if left:
            warnings.warn(f"Not read from the folders: {some(list(map(str, left)))}.", stacklevel=2)
        query = {"pool": self.name, "name": some([one.name for one in named], 3)[:200]}
        with archives.as_one(files) as path:
            return Imported.of(
                self._connection.upload("imports/", path, **query, one_list=one_list)
            )

    def aliases(self) -> dict[str, str]:
        """Return the names that imports count as others, with what each counts as."""
        return dict(self._connection.get(f"{self._route}aliases/")["aliases"])

    def update_aliases(
        self, aliases: Mapping[str, str] | None = None, *, forget: Sequence[str] = ()
    ) -> None:
        """Add and forget aliases for later imports. Stored games keep their players."""
        self._connection.change(f"{self._route}aliases/", aliases=aliases, forget=forget)

    def probe(self, engine: Named, *, strict: bool = False) -> Probe:
        """Ask the engine for one move, or with `strict` check that it keeps to UCI."""
        route = f"engines/{quote(str(engine), safe='')}/probe/"
        return Probe.of(self._connection.act(route, strict=strict))

    def add_book(self, path: AnyPath, *, plies: int | None = None) -> int:
        """Returns the value for the condition `book`."""
        query = {"name": Path(path).name, "pool": self.name, "plies": plies}
        return int(self._connection.upload("books/", Path(path), **query)["id"])

    def make_book(self, engine: Named, count: int, **settings: int | str) -> int:
        """Wait while a worker makes a book, and return the value for the condition `book`.

        `settings` are the flags of `book make`, such as `min_score` or `genfens`.
        """
        order = self._connection.create("book-orders/", engine=_id(engine), count=count, **settings)
        started = time.monotonic()
        while order["status"] in ("queued", "running"):
            time.sleep(min(FIRST_PAUSE + (time.monotonic() - started) / 20, LONGEST_PAUSE))
            order = self._connection.get(f"book-orders/{order['id']}/")
        if not order["book"]:
            raise ConflictError(order["message"] or f"Book order {order['id']} was cancelled.")
        return int(order["book"])

    def built_in_book(self, name: str) -> int:
        """Return the value of the condition `book` for `balanced` or `unbalanced`."""
        for book in self._connection.each("books/"):
            if book["built_in"] == name:
                return int(book["id"])
        raise NotFoundError(
            f"There is no built-in book {name}. Where chess is played, there are balanced and "
            "unbalanced."
        )

    def run(
        self,
        games: int,
        *,
        engine: Named | None = None,
        unrated: bool = False,
        strategy: str | None = None,
        seed: int | None = None,
        batch_size: int | None = None,
        overlap: bool | None = None,
        rated: bool = True,
        **keywords: Unpack[RatedKeywords],
    ) -> Run:
        body: Json = {"games": games, "engine": _id(engine), "unrated": unrated or not rated}
        body |= {"strategy": strategy, "seed": seed, "batch_size": batch_size, "overlap": overlap}
        started = self._start("runs/", keywords, **body)
        return Run(self._connection, "runs/", started)

    def rate(
        self,
        *engines: Named,
        error: float | None = None,
        games: int | None = None,
        seed: int | None = None,
        **keywords: Unpack[RatedKeywords],
    ) -> Run:
        body = {"engines": list(map(str, engines)), "error": error, "games": games, "seed": seed}
        started = self._start("rating-runs/", keywords, **body)
        return Run(self._connection, "rating-runs/", started)

    def tournament(
        self,
        *engines: Named,
        rounds: int,
        gauntlet: Named | None = None,
        unrated: bool = False,
        rated: bool = True,
        **keywords: Unpack[RatedKeywords],
    ) -> Run:
        body: Json = {"engines": [str(engine) for engine in engines], "gauntlet": _id(gauntlet)}
        body |= {"rounds": rounds, "unrated": unrated or not rated}
        started = self._start("tournaments/", keywords, **body)
        return Run(self._connection, "tournaments/", started)

    def selfplay(
        self,
        engine: Named | None = None,
        *,
        games: int,
        follow_champion: bool = False,
        random_plies: int | None = None,
        genfens: bool = False,
        genfens_args: str | None = None,
        seed: int | None = None,
        again: bool = False,
        out: AnyPath | None = None,
        format: str = "jsonl",
        all_positions: bool = False,
        **keywords: Unpack[RunKeywords],
    ) -> SelfPlay:
        """Have an engine play itself for training data. By default it is the champion.

        Unless `again` is set, an unfinished run that was asked for in the same way is returned.
        With `out`, the call returns only when `SelfPlay.save` has written all the games there, and
        until then the same call gets the same run, even if that has finished meanwhile.
        """
        if not out and (format != "jsonl" or all_positions):
            raise InvalidError("A format is for the files of `out`, so name a directory there.")
        body: Json = {"engine": _id(engine), "games": games, "follow_champion": follow_champion}
        body |= {"random_plies": random_plies, "genfens": genfens, "genfens_args": genfens_args}
        started, bookmark = None, None
        if out:
            game = self._connection.get(self._route)["game"]
            folder = prepare_folder(out, format, all_positions, game)
            bookmark = Bookmark(folder, [self.name, body, seed, keywords])
            started = None if again else bookmark.run(self._connection)
        started = started or self._start("selfplay-runs/", keywords, seed=seed, again=again, **body)
        run = SelfPlay(self._connection, "selfplay-runs/", started)
        if started["asked_before"]:
            told = f"Run {run.run_id} was asked for before, and goes on. again=True starts another."
            warnings.warn(told, stacklevel=2)
        if out and bookmark:
            bookmark.set(started)
            run.save(out, format=format, all_positions=all_positions)
            bookmark.remove()
        return run

    def speed(
        self,
        new: Named,
        base: Named,
        *,
        error: float | None = None,
        max_rounds: int | None = None,
        bench: str | None = None,
        note: str | None = None,
        priority: int | None = None,
    ) -> SpeedTest:
        """Measure how much faster the bench of `new` is, to within `error` percent."""
        body = {"new": str(new), "base": str(base), "error": error, "max_rounds": max_rounds}
        started = self._start("speed-tests/", {}, bench=bench, note=note, priority=priority, **body)
        return SpeedTest(self._connection, "speed-tests/", started)

    def gate(
        self,
        candidate: Named,
        *,
        against: Named | None = None,
        preset: str | None = None,
        games: int | None = None,
        threshold: float | None = None,
        stop_early: bool | None = None,
        sprt: tuple[float, float] | None = None,
        then: Sequence[Json | str] = (),
        allow_forfeits: bool = False,
        no_rating_games: bool = False,
        again: bool = False,
        k_factor: float | None = None,
        manual: bool | None = None,
        **keywords: Unpack[TestKeywords],
    ) -> Gate:
        """Gate an engine against the champion, or without one against the pool's first engine.

        An anchor is only for the scale, so it is passed over as the first engine.
        That first engine itself is crowned without games, and the champion needs none to stay.
        Unless `again` is set, asking a second time gives the first answer and plays nothing.
        """
        engine_id = str(candidate)
        gate = None
        if against is None:
            if champion := self.champion:
                if engine_id == champion:
                    gate = self._crowning_gate(engine_id) or Gate.unplayed(
                        self._connection, engine_id
                    )
                elif not again and self._began_the_line(engine_id, champion):
                    gate = Gate.unplayed(self._connection, engine_id)
            elif (against := self._first_engine(engine_id)) == engine_id:
                self.update(champion=candidate)
                gate = Gate.unplayed(self._connection, engine_id)
        if not gate:
            body: Json = {"candidate": engine_id, "against": _id(against), "then": _stages(then)}
            body |= {"games": games, "threshold": threshold, "stop_early": stop_early, "sprt": sprt}
            body |= {"allow_forfeits": allow_forfeits, "no_rating_games": no_rating_games}
            body |= {"preset": preset, "again": again, "k_factor": k_factor, "manual": manual}
            started = self._start("gates/", keywords, **body)
            gate = Gate(self._connection, "gates/", started)
        if gate.data["crowned"] and (champion := self.champion) != gate.data["candidate"]:
            warnings.warn(
                f"{engine_id} was crowned earlier and has lost the title since. {champion} holds "
                "it. Give again=True for a new gate.",
                stacklevel=2,
            )
        return gate

    def compare(
        self,
        new: Named,
        base: Named | None = None,
        *,
        preset: str | None = None,
        games: int | None = None,
        sprt: tuple[float, float] | None = None,
        options: Options | None = None,
        new_options: Options | None = None,
        base_options: Options | None = None,
        new_artifacts: Files | None = None,
        base_artifacts: Files | None = None,
        new_bench: int | None = None,
        base_bench: int | None = None,
        odds: float | None = None,
        then: Sequence[Json | str] = (),
        allow_forfeits: bool = False,
        manual: bool | None = None,
        **keywords: Unpack[TestKeywords],
    ) -> Comparison:
        """Test one engine against another, by default against the main branch of its source.

        An artifact is a path, which is uploaded, or the name of one of the source's networks.
        """
        body: Json = {"new": str(new), "base": _id(base), "games": games, "sprt": sprt}
        body |= {"preset": preset, "new_bench": new_bench, "base_bench": base_bench}
        body |= {
            "new_artifacts": self._named(new_artifacts),
            "base_artifacts": self._named(base_artifacts),
        }
        body |= {"new_options": _pairs(new_options), "base_options": _pairs(base_options)}
        body |= {"odds": odds, "then": _stages(then), "allow_forfeits": allow_forfeits}
        started = self._start(
            "comparisons/", keywords, options=_pairs(options), manual=manual, **body
        )
        return Comparison(self._connection, "comparisons/", started)

    def screen(
        self,
        *patches: str,
        base: Named,
        sprt: tuple[float, float] | None = None,
        preset: str | None = None,
        tries: Options | Iterable[tuple[str, object]] = (),
        games: int | None = None,
        options: Options | None = None,
        then: Sequence[Json | str] = (),
        allow_forfeits: bool = False,
        register: str | None = None,
        **keywords: Unpack[TestKeywords],
    ) -> Screen:
        """Test commits, given as NAME@REF, and values of options with the same games.

        To try several values of one option, give `tries` as pairs of a name and a value.
        """
        tried = tries.items() if isinstance(tries, Mapping) else tries
        body: Json = {"patches": list(patches), "base": str(base), "sprt": sprt, "games": games}
        body |= {"tries": [[name, str(value)] for name, value in tried], "then": _stages(then)}
        body |= {"options": _pairs(options), "allow_forfeits": allow_forfeits, "register": register}
        started = self._start("screens/", keywords, preset=preset, **body)
        return Screen(self._connection, "screens/", started)

    def tune(
        self,
        engine: Named,
        *parameters: str,
        games: int,
        method: str = "model",
        preset: str | None = None,
        register: str | None = None,
        then: Sequence[Json | str] = (),
        manual: bool | None = None,
        **keywords: Unpack[RunKeywords],
    ) -> Tuning:
        """Find better values for an engine's options.

        Each of `parameters` is a name, a pattern, a line such as `c_puct, float, 1.5, 0.5, 4`, or
        the text of a whole file.
        """
        body: Json = {"engine": str(engine), "parameters": "\n".join(parameters), "games": games}
        body |= {"method": method, "preset": preset, "register": register, "then": _stages(then)}
        started = self._start("tunings/", keywords, manual=manual, **body)
        return Tuning(self._connection, "tunings/", started)

    def leaderboard(
        self,
        *,
        best_version: bool = False,
        min_games: int | None = None,
        family: str | None = None,
        since: date | str | None = None,
        include_training: bool = False,
        sort: str | None = None,
        board: str | None = None,
        **conditions: Unpack[Conditions],
    ) -> Leaderboard:
        """The pool's own list, or the one with these conditions. All games stay in its fit."""
        query: Json = {"best_version": best_version, "min_games": min_games, "family": family}
        query |= {"since": since and str(since), "include_training": include_training}
        query |= {"sort": sort, "board": board, **conditions}
        rows = self._connection.get("leaderboard/", pool=self.name, wait=True, **query)
        return Leaderboard(map(Standing.of, rows))

    def games(
        self,
        engine: Named | None = None,
        *,
        against: Named | None = None,
        result: str | None = None,
        termination: str | None = None,
        batch: int | None = None,
        run: int | None = None,
        limit: int | None = None,
        **filters: object,
    ) -> Iterator[Game]:
        """The newest first. `filters` are the others of the API's `matches/`."""
        filters |= {"engine": _id(engine), "against": _id(against), "result": result}
        filters |= {"termination": termination, "batch": batch, "run": run}
        rows = self._connection.each("matches/", pool=self.name, **filters)
        return map(Game.of, islice(rows, limit))

    def export(
        self,
        path: AnyPath,
        *,
        format: str = "pgn",
        include_excluded: bool = False,
        fitted: bool = False,
        comments: str | None = None,
        engine: Named | None = None,
        against: Named | None = None,
        result: str | None = None,
        termination: str | None = None,
        batch: int | None = None,
        run: int | None = None,
        board: str | None = None,
        **conditions: Unpack[Conditions],
    ) -> None:
        """With `fitted` or any conditions, write only the games behind that leaderboard.

        `comments` adds to each move in PGN any of `nodes,timeleft,pv`, or `all`.
        """
        which = {
            "include_excluded": include_excluded,
            "fitted": fitted,
            "board": board,
            **conditions,
        }
        which |= {"comments": comments, "engine": _id(engine), "against": _id(against)}
        which |= {"result": result, "termination": termination, "batch": batch, "run": run}
        self._connection.download("export/", Path(path), pool=self.name, format=format, **which)

    def _start(self, route: str, keywords: Mapping[str, Any], **body: Any) -> Json:
        if "then" in body:
            body["then"] = list(map(self._split, body["then"]))
        started = self._connection.create(route, pool=self.name, **self._split(keywords), **body)
        for note in started.get("notes", ()):
            if UNCOMMITTED in note:
                warnings.warn(note, stacklevel=3)
        return started

    def _split(self, keywords: Mapping[str, Any]) -> Json:
        """Return a request's body, with the playing conditions among the keywords set apart."""
        body = given(keywords)
        if openings := body.pop("openings", None):
            if body.get("book") or body.get("no_book"):
                raise InvalidError("Give only one of `openings`, `book` and `no_book`.")
            body["book"] = self.add_book(openings, plies=body.pop("plies", None))
        if isinstance(body.get("book"), str):
            body["book"] = self.built_in_book(body["book"])
        if conditions := {name: body.pop(name) for name in CONDITIONS if name in body}:
            body["conditions"] = body.get("conditions", {}) | conditions
        return body

    def _fit(self, found: Json | None, settings: Json) -> None:
        """Give the pool these settings. `found` is the pool as it is, or None to create it."""
        settings = given(settings)
        # A book is checked against the pool's game, so it comes second.
        has_book = "openings" in settings or isinstance(settings.get("book"), str)
        later = ("openings", "plies", "book") if has_book else ()
        book = {name: settings.pop(name) for name in later if name in settings}
        found = self._send_settings(found, settings)
        if book:
            self._send_settings(found, book)

    def _send_settings(self, found: Json | None, settings: Json) -> Json:
        body = self._split(settings)
        body |= {name: str(body[name]) for name in ("champion", "since") if name in body}
        if code := body.get("game_code"):
            if not Path(code).is_file():
                raise InvalidError(f"{code} is no file. A game's code is one Python file.")
            body["game_code"] = hashlib.sha256(Path(code).read_bytes()).hexdigest()
            if body["game_code"] != (found or {}).get("game_code"):
                self._connection.upload("artifacts/", Path(code))
        if not found:
            try:
                return self._connection.create("pools/", name=self.name, **body)
            except ConflictError:
                # Another client was first.
                found = dict(self._connection.get(self._route))
        wanted = body | {"conditions": found["conditions"] | body.get("conditions", {})}
        if wanted.items() <= found.items():
            return found
        return self._connection.change(self._route, **body)

    def _store(self, name: str, path: Path) -> Json:
        stored = self._connection.upload("artifacts/", path)
        return {"name": name, "sha256": stored["sha256"], "directory": path.is_dir()}

    def _named(self, files: Files | None) -> list[str] | None:
        """Return the texts by which a comparison names these files, once those here are stored."""
        if files is None:
            return None
        texts = []
        for name, file in (files if isinstance(files, Mapping) else {"": files}).items():
            path = Path(file)
            stored = f"{self._store(name, path)['sha256']}/{path.name}" if path.exists() else path
            texts.append(f"{name}={stored}")
        return texts

    def _program(self, path: str) -> str:
        return str(Path(path).absolute()) if self._is_local and "/" in path else path

    def _crowning_gate(self, engine_id: str) -> Gate | None:
        passed = self._connection.each("gates/", candidate=engine_id, verdict="promoted")
        found = next((gate for gate in passed if gate["crowned"]), None)
        return Gate(self._connection, "gates/", found) if found else None

    def _began_the_line(self, engine_id: str, champion: str) -> bool:
        """Return whether the engine was the first champion, never gated, and lost to a gate."""
        first = next(self._connection.each(f"{self._route}champions/"), None)
        if not first or first["engine"] != engine_id:
            return False
        was_gated = next(self._connection.each("gates/", candidate=engine_id), None)
        return not was_gated and bool(self._crowning_gate(champion))

    def _first_engine(self, candidate: str) -> str | None:
        """Return the oldest enabled engine. An anchor counts only if it is the candidate itself."""
        enabled = (one for one in self.leaderboard() if one.data["enabled"])
        rivals = (one for one in enabled if one.id == candidate or not one.data["anchor"])
        first = min(rivals, key=lambda one: one.data["order"], default=None)
        return first.id if first else None


def _id(engine: Named | None) -> str | None:
    return None if engine is None else str(engine)


def _as_json(value: object) -> object:
    """Return a meta value as JSON has it, or else as text, which a date or a NaN becomes."""

    def plain(part: Any) -> object:
        return part.tolist() if hasattr(part, "tolist") else str(part)

    try:
        return json.loads(json.dumps(value, default=plain, allow_nan=False))
    except (TypeError, ValueError):
        return str(value)


def _stages(then: Sequence[Json | str]) -> list[Json]:
    """A string among the stages is the name of a preset."""
    listed = [then] if isinstance(then, str) else then
    return [{"preset": stage} if isinstance(stage, str) else stage for stage in listed]


def _pairs(options: Options | None) -> list[list[str]] | None:
    return [[name, str(value)] for name, value in options.items()] if options else None
