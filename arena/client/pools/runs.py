"""The methods of `Pool` that start runs and tests, and that list the existing ones."""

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
"""A mapping from artifact names to replacement files, or one file for an engine's only artifact."""


class PoolRuns(PoolLists):
    """The part of `Pool` that starts and lists runs."""

    def runs(
        self,
        *,
        kind: str | None = None,
        status: str | None = None,
        engine: Named | None = None,
        series: str | None = None,
    ) -> list[Run]:
        """Return the pool's runs of every kind, newest first.

        The arguments filter the runs. `series` is the series of a run's engine. A self-play run is
        returned as a `SelfPlay`, and any other as a plain `Run`. Use `tests` for verdicts.
        """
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
        """Return the pool's gates and comparisons, newest first.

        `candidate` keeps the tests of one engine, and `series` the tests of one series' engines.
        """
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
        """Start a run of `games` games among the pool's engines, and return it at once.

        With `engine`, that engine plays in every game, and `strategy` says how its opponents are
        chosen. `unrated=True` or `rated=False` leaves all ratings as they are.

        The games are paired in batches of `batch_size`, by default one game for each worker slot.
        `overlap` lets free workers play ahead into the next batch.
        """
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
        """Start a run that measures the ratings of `engines`, by default all, and return it.

        The run picks the most informative pairs. It stops once every 95% error is within `error`
        Elo, or after `games` games. With neither, `error` is 50. `seed` breaks exact ties.
        """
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
        """Start a round robin among `engines`, by default all, and return its run at once.

        In each of the `rounds`, two engines play one opening with both colours. With `gauntlet`,
        only that engine meets the others. `unrated=True` or `rated=False` changes no rating.
        """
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
        """Start a run in which `engine` plays itself for training data, and return the run.

        The default engine is the champion. With `follow_champion`, each new chunk of games goes to
        the engine that is the champion then. `random_plies` random moves begin each game. `genfens`
        takes the openings from the engine's `genfens` command, which also gets `genfens_args`.

        If the same request has an unfinished run, warn and return that run, unless `again` is set.

        With a directory `out`, return only when `SelfPlay.save` has written all games there, using
        `format` and `all_positions`. Until they are written, the same call gets the same run, even
        if that run has finished meanwhile.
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
            message = f"Run {run.run_id} of {player} was asked for before, and goes on."
            warnings.warn(f"{message} again=True starts another.", stacklevel=2)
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
        """Start a test of how much faster `new` runs its bench than `base`, and return it.

        The test stops once its 95% error is within `error` percent, or after `max_rounds` benches
        of each engine. `bench` replaces the usual bench command.
        """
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
        """Start a test of `candidate` for the champion's title, and return it at once.

        The opponent is `against`, by default the champion. The candidate must score above
        `threshold` in `games` games, and `stop_early` ends the test once that is decided. Or give
        `sprt`, the two Elo bounds of an SPRT. `preset` names a stored set of flags. `then` lists
        further stages, each a preset's name or a dictionary of keywords.

        In a pool without a champion, the opponent is the oldest enabled engine that is no rating
        anchor. If the candidate is that engine, or an older anchor, it is crowned without games.
        Gating the champion also plays nothing. Both count as promoted.

        Asking for the same gate a second time returns the first one and plays nothing, unless
        `again` is set. A warning says if the candidate has lost the title since.

        `allow_forfeits` lets the verdict stand however many games are forfeited. `no_rating_games`
        skips the fresh games that rate a winner. `manual` leaves the games to outside controllers.
        """
        engine_id = str(candidate)
        gate = None
        if against is None:
            if champion := self.champion:
                if engine_id == champion:
                    gate = self._crowning_gate(engine_id) or Gate.unplayed(
                        self._connection, engine_id
                    )
                elif not again and self._was_first_champion(engine_id, champion):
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
        """Start a test of whether `new` is stronger than `base`, and return it at once.

        No title or Elo changes. The default `base` is the main branch of the source of `new`. Give
        a number of `games`, or `sprt`, the two Elo bounds of an SPRT. `preset` names a stored set
        of flags. `then` lists further stages, each a preset's name or a dictionary of keywords.

        `options` apply to both sides, and `new_options` and `base_options` to one side.
        `new_artifacts` and `base_artifacts` replace a side's files. Each is a path, which is
        uploaded, or the name of one of the source's networks. `new_bench` and `base_bench` are the
        nodes that a side's bench must count. `odds` multiplies the new side's time or nodes.

        `allow_forfeits` lets the verdict stand however many games are forfeited. `manual` leaves
        the games to outside controllers.
        """
        body: Json = {"new": str(new), "base": id_of(base), "games": games, "sprt": sprt}
        body |= {"preset": preset, "new_bench": new_bench, "base_bench": base_bench}
        body |= {
            "new_artifacts": self._artifact_arguments(new_artifacts),
            "base_artifacts": self._artifact_arguments(base_artifacts),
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
        """Start a screen, which tests many patches to `base` with the same games, and return it.

        `patches` are commits, given as NAME@REF. `tries` are values of options, each of which is
        tested as a patch. To try several values of one option, give `tries` as (name, value) pairs.

        `sprt` has the two Elo bounds of each patch's SPRT, and `games` is the most that a stage
        plays. The patches that pass are merged into one engine, with the ID `register`. `preset`,
        `options` and `then` are as in `compare`. With `allow_forfeits`, a crash counts as a loss
        and no patch is blamed for it.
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
        """Start a tuning of the options of `engine` over `games` games, and return it at once.

        Each of `parameters` is an option's name, a pattern, a line such as
        `c_puct, float, 1.5, 0.5, 4`, or the text of a whole parameter file. `method` is `model` or
        `spsa`. `register` is the ID for a new engine with the tuned values. `then` lists stages
        that test those values, each a preset's name or a dictionary of keywords.
        """
        body: Json = {"engine": str(engine), "parameters": "\n".join(parameters), "games": games}
        body |= {"method": method, "preset": preset, "register": register, "then": _stages(then)}
        started = self._start("tunings/", keywords, manual=manual, **body)
        return Tuning(self._connection, "tunings/", started)

    def _is_agent(self, engine_id: str | None) -> bool:
        """Return whether engine `engine_id` is an agent or, for None, whether all engines are.

        Self-play asks this because an agent gives no scores, which the format `text` needs.
        """
        engines = self._connection.each("engines/", pool=self.name)
        named = [engine for engine in engines if engine_id in (None, engine["id"])]
        return bool(named) and all(engine["agent"] for engine in named)

    def _start(self, route: str, keywords: Mapping[str, Any], **body: Any) -> Json:
        """Create a run at `route`, and return the API's response.

        Warn of a note about uncommitted changes, and of every note on a self-play run.
        """
        if "then" in body:
            body["then"] = list(map(self._body_from, body["then"]))
        started = self._connection.create(
            route, pool=self.name, **self._body_from(keywords), **body
        )
        for note in started.get("notes", ()):
            if UNCOMMITTED in note or started.get("kind") == "selfplay":
                warnings.warn(note, stacklevel=3)
        return started

    def _artifact_arguments(self, files: Files | None) -> list[str] | None:
        """Upload the `files` that exist locally, and return the API's `NAME=FILE` text for each.

        A path that does not exist is sent as it is, as the name of a stored network.
        """
        if files is None:
            return None
        texts = []
        for name, file in (files if isinstance(files, Mapping) else {"": files}).items():
            path = Path(file)
            stored = f"{self._store(name, path)['sha256']}/{path.name}" if path.exists() else path
            texts.append(f"{name}={stored}")
        return texts

    def _crowning_gate(self, engine_id: str) -> Gate | None:
        """Return the latest gate that made the engine the champion, or None if no gate did."""
        passed = self._connection.each("gates/", candidate=engine_id, verdict="promoted")
        found = next((gate for gate in passed if gate["crowned"]), None)
        return Gate(self._connection, "gates/", found) if found else None

    def _was_first_champion(self, engine_id: str, champion: str) -> bool:
        """Return whether the engine was the first champion and was never a gate's candidate.

        Such an engine has no gate on the site, so `gate` needs this to recognize a repeated
        request. The answer is also False unless the present `champion` won the title in a gate.
        """
        first = next(self._connection.each(f"{self._route}champions/"), None)
        if not first or first["engine"] != engine_id:
            return False
        was_gated = next(self._connection.each("gates/", candidate=engine_id), None)
        return not was_gated and bool(self._crowning_gate(champion))

    def _first_engine(self, candidate: str) -> str | None:
        """Return the ID of the oldest enabled engine, or None if there is none.

        That engine is a gate's opponent in a pool without a champion. A rating anchor is skipped,
        unless it is the `candidate`.
        """
        enabled = (row for row in self.leaderboard() if row.data["enabled"])
        rivals = (row for row in enabled if row.id == candidate or not row.data["anchor"])
        first = min(rivals, key=lambda row: row.data["order"], default=None)
        return first.id if first else None


def _stages(then: Sequence[Json | str]) -> list[Json]:
    """Return the stages of `then` as dictionaries. A string stands for the name of a preset."""
    listed = [then] if isinstance(then, str) else then
    return [{"preset": stage} if isinstance(stage, str) else stage for stage in listed]
