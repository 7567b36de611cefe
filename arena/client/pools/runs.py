"""Starting a pool's runs and tests, and finding those that it has."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from arena.client.connection import Json
from arena.client.runs import Comparison, Gate, Run, Screen, SpeedTest, Tuning
from arena.client.selfplay import Bookmark, SelfPlay, prepare_folder
from arena.client.values import AnyPath, RatedKeywords, RunKeywords, TestKeywords
from registry.errors import InvalidError
from registry.inputs.text import UNCOMMITTED

from .lists import PoolLists
from .settings import Named, Options, id_of, option_pairs

Files = Mapping[str, AnyPath] | AnyPath
"""Files by the names of the artifacts that they replace, or the file for an engine's only one."""


class PoolRuns(PoolLists):
    def runs(
        self,
        *,
        kind: str | None = None,
        status: str | None = None,
        engine: Named | None = None,
        series: str | None = None,
    ) -> list[Run]:
        """Return the runs of every kind, newest first. `series` is that of a run's engine."""
        query = {"kind": kind, "status": status, "engine": id_of(engine), "series": series}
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
        query = {"pool": self.name, "candidate": id_of(candidate), "series": series}
        found: list[Gate | Comparison] = []
        for kind, route in ((Gate, "gates/"), (Comparison, "comparisons/")):
            rows = self._connection.each(route, **query)
            found += [kind(self._connection, route, row) for row in rows]
        return sorted(found, key=lambda test: -test.data["id"])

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
        body: Json = {"games": games, "engine": id_of(engine), "unrated": unrated or not rated}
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
        body: Json = {"engines": [str(engine) for engine in engines], "gauntlet": id_of(gauntlet)}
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
        body: Json = {"engine": id_of(engine), "games": games, "follow_champion": follow_champion}
        body |= {"random_plies": random_plies, "genfens": genfens, "genfens_args": genfens_args}
        started, bookmark = None, None
        if out:
            pool = self._connection.get(self._route)
            has_scores = format != "text" or not self._is_agent(body["engine"] or pool["champion"])
            folder = prepare_folder(out, format, all_positions, pool["game"], has_scores=has_scores)
            bookmark = Bookmark(folder, [self.name, body, seed, keywords])
            started = None if again else bookmark.run(self._connection)
        started = started or self._start("selfplay-runs/", keywords, seed=seed, again=again, **body)
        run = SelfPlay(self._connection, "selfplay-runs/", started)
        if started["asked_before"]:
            player = started["engine"] or "the champion"
            told = f"Run {run.run_id} of {player} was asked for before, and goes on."
            warnings.warn(f"{told} again=True starts another.", stacklevel=2)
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
            body: Json = {"candidate": engine_id, "against": id_of(against), "then": _stages(then)}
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
        body: Json = {"new": str(new), "base": id_of(base), "games": games, "sprt": sprt}
        body |= {"preset": preset, "new_bench": new_bench, "base_bench": base_bench}
        body |= {
            "new_artifacts": self._named(new_artifacts),
            "base_artifacts": self._named(base_artifacts),
        }
        body |= {
            "new_options": option_pairs(new_options),
            "base_options": option_pairs(base_options),
        }
        body |= {"odds": odds, "then": _stages(then), "allow_forfeits": allow_forfeits}
        started = self._start(
            "comparisons/", keywords, options=option_pairs(options), manual=manual, **body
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
        body |= {
            "options": option_pairs(options),
            "allow_forfeits": allow_forfeits,
            "register": register,
        }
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

    def _is_agent(self, engine_id: str | None) -> bool:
        """Return whether this engine is an agent or, without an ID, whether all engines are."""
        engines = self._connection.each("engines/", pool=self.name)
        named = [engine for engine in engines if engine_id in (None, engine["id"])]
        return bool(named) and all(engine["agent"] for engine in named)

    def _start(self, route: str, keywords: Mapping[str, Any], **body: Any) -> Json:
        if "then" in body:
            body["then"] = list(map(self._split, body["then"]))
        started = self._connection.create(route, pool=self.name, **self._split(keywords), **body)
        for note in started.get("notes", ()):
            if UNCOMMITTED in note or started.get("kind") == "selfplay":
                warnings.warn(note, stacklevel=3)
        return started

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


def _stages(then: Sequence[Json | str]) -> list[Json]:
    """A string among the stages is the name of a preset."""
    listed = [then] if isinstance(then, str) else then
    return [{"preset": stage} if isinstance(stage, str) else stage for stage in listed]
