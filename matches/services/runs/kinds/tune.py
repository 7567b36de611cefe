"""SPSA: an engine plays itself with its parameters pulled apart, and they follow the winner.

Pairs are counted in the order that they were scheduled, each in the transaction that moves the
values, so no kill can lose one or count one twice.
"""

from typing import Any

from django.utils import timezone

from matches.models import Batch, Match, Run, Tuning
from matches.services.ledger import closing
from matches.services.runs import faults, slots, tuning_faults
from matches.services.runs.kinds import PoolState, RunKind, Summary
from registry.errors import ArenaError, ConflictError
from registry.inputs.text import count
from registry.models import Engine
from registry.services import artifacts, engines
from registry.services.audit import ARENA, Actor
from registry.services.specs import EngineSpec, changed_options, inherit

ROLES = ("plus", "minus")
# Closing a batch takes time in proportion, under the pool's lock.
BATCH_GAMES = 2000
PATH_POINTS = 100
NAMED_IN_A_LINE = 5


class TuningRun(RunKind):
    keeps_score = True
    _draft: engines.Draft | ArenaError | None = None

    def read(self) -> Tuning:
        tuning: Tuning = Tuning.objects.select_related("engine").get(run=self.run)
        tuning.run = self.run
        return tuning

    def is_due(self, pool: PoolState) -> bool:
        if not (live := [batch.pk for batch in pool.batches_of(self.run)]):
            return False
        counted, filled = Tuning.objects.values_list("counted", "slots").get(run=self.run)
        return (
            counted == self.run.games
            or bool(slots.pair(live, counted))
            or any(Match.objects.any_emptied(batch_id) for batch_id in live)
            or _wants_more(self.run, filled, live)
        )

    def prepare(self) -> None:
        if Tuning.objects.filter(run=self.run, counted=self.run.games).exists():
            self.prepare_to_stop()

    def prepare_to_stop(self) -> None:
        """Hash the files of the engine that is to be registered."""
        tuning = self.read()
        if tuning.register:
            try:
                self._draft = draft_version(tuning, tuning.register)
            except ArenaError as error:
                self._draft = error

    def step(self, pool: PoolState) -> bool:  # noqa: ARG002
        tuning, live = self.read(), list(self.run.batches.live())
        if not live:
            return False
        if tuning.counted == self.run.games and (self._draft or not tuning.register):
            tuning_faults.require_sound(tuning)
            self._conclude(tuning, "")
            return False
        hopeless = [match for batch in live for match in slots.refill(batch)[1]]
        ids, counted = [batch.pk for batch in live], []
        while pair := slots.pair(ids, tuning.counted):
            _count(tuning, pair)
            counted += pair
        # The first batch is done with once the count has reached the slots of the second.
        if len(live) > 1 and not live[0].matches.filter(slot__gte=tuning.counted).exists():
            _close(live[0])
        if tuning.engine.enabled and _wants_more(self.run, tuning.slots, ids):
            schedule_pairs(tuning)
        tuning.save(update_fields=["values", "counted", "slots"])
        if hopeless:
            self.fail(faults.of_slot(hopeless[0]))
            return False
        try:
            tuning_faults.require_sound_so_far(tuning, ids, counted)
            if tuning.counted == tuning.slots < self.run.games:
                tuning.engine.require_eligible(rated=True)
        except ArenaError as error:
            self.fail(error.notice)
            return False
        return tuning.counted == self.run.games

    def stop_now(self, why: str) -> None:
        """A tuning whose values mean nothing ends as failed."""
        tuning = self.read()
        try:
            tuning_faults.require_sound(tuning)
        except ArenaError as error:
            # Only an active run can fail, and this one may be paused.
            self.run.activate()
            self.fail(error.notice)
            return
        live = [batch.pk for batch in self.run.batches.live()]
        for pair in slots.pairs_from(live, tuning.counted):
            _count(tuning, pair)
        tuning.save(update_fields=["values", "counted"])
        self._conclude(tuning, why)

    def _conclude(self, tuning: Tuning, why: str) -> None:
        for batch in list(self.run.batches.live()):
            _close(batch)
        if self._draft and not tuning.counted:
            self._draft = ConflictError("No pair of games was finished.")
        if isinstance(self._draft, engines.Draft):
            try:
                save_version(tuning, self._draft, actor=ARENA)
            except ArenaError as error:
                self._draft = error
        if isinstance(self._draft, ArenaError):
            why = f"{why} {tuning.register} was not registered. {self._draft}".strip()
        self.finish(why)

    def can_go_on(self) -> bool:
        return False

    def played_limit(self) -> dict[str, Any]:
        return {} if self.run.focus and self.run.focus.limit else super().played_limit()

    def summary(self) -> Summary:
        tuning = self.read()
        headline = f"{count(len(tuning.values), 'parameter')} of {tuning.engine_id}"
        named = [f"{one.name} {value:.4g}" for one, value in tuning.standing[:NAMED_IN_A_LINE]]
        report = [f"{tuning}: {headline}, after {count(tuning.counted, 'game')}"]
        if tuning.registered_id:
            report.append(f"Registered {tuning.registered_id} with these values.")
        return Summary(
            tuning,
            headline,
            score="  ".join(named),
            counted=tuning.counted,
            report=[*report, "", *tuning.text.splitlines()],
        )


KIND = TuningRun


def draft_version(tuning: Tuning, engine_id: str) -> engines.Draft:
    """Return a new version of the tuned engine. It hashes files, so call it without a lock."""
    engines.require_new_id(engine_id)
    artifacts.require_unchanged([tuning.engine], missing_ok=True)
    return engines.build(inherit(tuning.engine, EngineSpec(engine_id)), tuning.engine)


def save_version(tuning: Tuning, draft: engines.Draft, *, actor: Actor) -> Engine:
    """Register the draft with the tuning's present values as its options."""
    values = [(one.name, one.text(value)) for one, value in tuning.standing]
    draft.engine.options = [list(one) for one in changed_options(tuning.engine.options, values)]
    tuning.registered = engine = engines.save(draft, action="clone", actor=actor)
    tuning.register = engine.pk
    tuning.save(update_fields=["register", "registered"])
    return engine


def schedule_pairs(tuning: Tuning) -> None:
    """No more than the workers need, since each pair plays the values of this moment.

    The caller saves the tuning.
    """
    run, first = tuning.run, tuning.slots
    batch = run.batches.latest("pk")
    if first and first % BATCH_GAMES == 0:
        batch.pk, batch.created_at = None, timezone.now()
        batch.status, batch.closed_at = Batch.Status.OPEN, None
        batch.save()
    games = min(2 * run.batch_size, run.games - first, BATCH_GAMES - first % BATCH_GAMES)
    matches = slots.draft_pairs((tuning.engine, tuning.engine), games // 2, ROLES)
    for slot, match in enumerate(matches, first):
        tried = tuning.spsa.sides(tuning.values, slot // 2 + 1)
        for side, values in zip(slots.colours(slot), tried, strict=True):
            match.setup[side]["tuned"] = [
                [one.name, *map(one.text, (value, one.low, one.high))]
                for one, value in zip(tuning.parameters, values, strict=True)
            ]
    slots.fill(batch, matches, first)
    tuning.slots += games


def _wants_more(run: Run, filled: int, batch_ids: list[int]) -> bool:
    if not run.is_active or filled == run.games:
        return False
    return not Match.objects.has_scheduled(batch_ids, 2 * run.batch_size)


def _count(tuning: Tuning, pair: list[Match]) -> None:
    tuning.counted += 2
    lead = sum(map(slots.half_points, pair)) - 2
    tuning.values = tuning.spsa.updated(tuning.values, (pair[0].slot or 0) // 2 + 1, lead)
    if tuning.counted % (2 * (tuning.run.games // (2 * PATH_POINTS) + 1)) == 0:
        tuning.path.append([tuning.counted, *(float(f"{v:.6g}") for v in tuning.values)])
        tuning.save(update_fields=["path"])


def _close(batch: Batch) -> None:
    closing.end_test_batch(batch, "the tuning needed no more games")
