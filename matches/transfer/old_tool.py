"""Imports the database of the old 5D chess Elo tool: its engines, batches, games and ratings.

Everything is imported in one transaction, so a failure imports nothing.
"""

import secrets
import sqlite3
from collections import Counter
from datetime import datetime
from pathlib import Path

from django.db import IntegrityError, transaction

from matches.models import Batch, GameRecord, Import, Match, RatingChange, bulk
from matches.rating import elo
from matches.services.ledger import batches, lists, records, repeats
from matches.services.ledger.verification import TOLERANCE
from registry.conditions import DEFAULT_MOVETIME, describe_limit
from registry.errors import ConflictError, InvalidError, Notice, Remedy
from registry.formats import pgn_records
from registry.inputs.text import count, storable
from registry.models import Artifact, Engine, Pool
from registry.services.audit import Actor
from registry.services.engines import require_id

from . import old_database
from .filing import Filing


def import_games(
    path: Path, pool: Pool, workdir: Path, actor: Actor, *, one_list: bool
) -> list[str | Notice]:
    """Import the old tool's database at `path` into `pool`, and return a report for the user.

    The engines' relative commands and paths are taken from `workdir`. With `one_list`, all games
    count in the pool's own rating list. A pool without a search limit gets the old tool's default
    move time.

    A database that was imported before, into any pool, adds nothing. Raise ConflictError, and
    import nothing, if an engine's ID is taken or the pool would get a second open rated batch.
    """
    if not workdir.is_dir():
        another = Remedy("name another", "field", name="workdir")
        raise InvalidError(f"The working directory {workdir} does not exist.", another)
    with old_database.reading(path) as old:
        identity = old_database.identity(old)
        try:
            with transaction.atomic():
                pool = Pool.objects.lock(pool.pk)
                if Import.objects.filter(digest=identity).exists():
                    return [f"{path} was imported before. Nothing was added."]
                summary = _Importer(old, pool, workdir, Filing(pool, one_list=one_list)).run()
                Import.objects.create(pool=pool, digest=identity, name=storable(path.name))
                actor.log("import", f"pool {pool}", f"{path}: {summary[0]}")
                return summary
        except IntegrityError as error:
            raise InvalidError(
                f"{path} contradicts itself, so nothing was imported: {error}"
            ) from None


class _Importer:
    """Copies one database of the old tool into a pool. The caller holds the pool's lock."""

    def __init__(self, old: sqlite3.Connection, pool: Pool, workdir: Path, filing: Filing) -> None:
        self.old, self.pool, self.workdir, self.filing = old, pool, workdir, filing
        self.keep_ids = not (Batch.objects.exists() or Match.objects.exists())
        """Whether batches and matches keep their old IDs, which they can only in an empty arena."""
        self.engines = {row["id"]: self._engine(row) for row in old_database.rows(old, "engines")}
        self.ratings = {id: engine.initial_rating for id, engine in self.engines.items()}
        """Each engine's rating after the batches that have been copied so far."""
        self.statuses: Counter[str] = Counter()
        self.boardless: list[Match] = []
        """The matches with a valid result whose records do not state their rating list."""

    def run(self) -> list[str | Notice]:
        """Copy everything, and return the summary's lines."""
        self._require_room()
        Engine.objects.bulk_create(self.engines.values())
        files = [self._artifact(row) for row in old_database.rows(self.old, "artifacts")]
        Artifact.objects.bulk_create(files)
        batches = [self._batch(row) for row in old_database.rows(self.old, "batches")]
        self._file_boardless()
        for id, engine in self.engines.items():
            # Whatever the batches do not explain of a rating is recorded as one more change.
            if abs(rest := engine.rating - self.ratings[id]) > TOLERANCE / 2:
                RatingChange.objects.create(engine=engine, delta=rest, rating_after=engine.rating)
        bulk.reset_sequences([Batch, Match])
        return [*self._summary(batches), *self._set_limit(), *self.filing.sentences()]

    def _file_boardless(self) -> None:
        """File the games whose records name no board under the pool's most common board."""
        key = lists.commonest_board_key(self.pool)
        self.filing.move(self.boardless, [key] * len(self.boardless))

    def _set_limit(self) -> list[str | Notice]:
        """Give the pool a search limit if it has none, and return a line that names the limit.

        The old tool stores no move time, so its default is the best guess.
        """
        if limit := describe_limit(self.pool.conditions):
            return [f"The games count as played at the pool's {limit}."]
        self.pool.conditions |= {"movetime": DEFAULT_MOVETIME}
        self.pool.save(update_fields=["conditions"])
        text = (
            f"The games count as played at --movetime {DEFAULT_MOVETIME}, the old tool's default."
        )
        remedy = Remedy(
            "if you used another, say so", "update_pool", pool=self.pool, flags="--movetime MS"
        )
        return [Notice(text, (remedy,))]

    def _require_room(self) -> None:
        """Raise ConflictError if an engine ID is taken, or an open rated batch cannot be added.

        A pool may have only one open rated batch at a time.
        """
        if clashes := Engine.objects.filter(pk__in=self.engines).values_list("pk", flat=True):
            raise ConflictError(
                f"These engine IDs exist here already: {', '.join(clashes[:20])}. Nothing was "
                "imported.",
                Remedy("import into a new database", "command", words="--database"),
            )
        old_batches = old_database.rows(self.old, "batches")
        if any(row["rated"] and row["status"] == "open" for row in old_batches):
            batches.require_rated_lock(self.pool, may_wait=False)

    def _engine(self, row: sqlite3.Row) -> Engine:
        require_id(row["id"])
        return Engine(
            pool=self.pool,
            name=" ".join(storable(row["name"]).split()),
            workdir=str(self.workdir),
            created_at=datetime.fromisoformat(row["created_at"]),
            **{name: row[name] for name in ("id", "command", "rating", "initial_rating")},
            **{name: row[name] for name in ("max_parallel", "parent_id")},
            **{name: bool(row[name]) for name in ("enabled", "training", "stateful")},
        )

    def _artifact(self, row: sqlite3.Row) -> Artifact:
        path = self.workdir / row["path"]
        engine = self.engines[row["engine_id"]]
        return Artifact(engine=engine, name=path.name, path=str(path), sha256=row["sha256"])

    def _batch(self, row: sqlite3.Row) -> Batch:
        """Store the batch in `row` with its matches, records and rating changes, and return it."""
        old_matches = old_database.matches_of(self.old, row["id"])
        matches = [self._match(old) for old in old_matches]
        batch = Batch.objects.create(
            pk=row["id"] if self.keep_ids else None,
            pool=self.pool,
            status=row["status"],
            rated=bool(row["rated"]),
            held=row["status"] == "open" and all(m.status not in Match.UNFINISHED for m in matches),
            k_factor=row["k_factor"],
            seed=row["seed"],
            focus_id=row["focus_engine"],
            strategy=row["strategy"] or "",
            note=storable(row["note"]),
            created_at=datetime.fromisoformat(row["created_at"]),
            closed_at=_time(row["finalized_at"]),
        )
        completed = [match for match in matches if match.status == Match.Status.COMPLETED]
        for match in completed:
            match.kind = batch.ledger
        repeats.mark(self.pool, completed)
        batches.add([(batch, matches)])
        GameRecord.objects.bulk_create(
            [
                GameRecord(
                    match_id=match.pk,
                    given_pgn=storable(old["pgn"]),
                    **{name: storable(old[name]) for name in ("output_log", "metrics_csv")},
                )
                for match, old in zip(matches, old_matches, strict=True)
                if match.status not in Match.UNFINISHED
            ]
        )
        if batch.rated:
            self._rate(batch, completed)
        return batch

    def _match(self, row: sqlite3.Row) -> Match:
        """Return an unsaved `Match` for `row`, and count it for the summary."""
        # No worker here holds a lease on a match that was left running, so it is scheduled again.
        status = Match.Status.SCHEDULED if row["status"] == "running" else row["status"]
        self.statuses[row["status"]] += 1
        game = pgn_records.only_game(storable(row["pgn"])) if status in Match.VALID else None
        play = pgn_records.play_of(game) if game else ""
        copied = ("white_id", "black_id", "white_command", "black_command", "white_delta")
        times = ("scheduled_at", "started_at", "reported_at", "completed_at", "aborted_at")
        match = Match(
            pk=row["id"] if self.keep_ids else None,
            status=status,
            result=row["result"] or "",
            setup={side: {"seed": secrets.randbits(31)} for side in ("white", "black")},
            fingerprint=records.fingerprint(row["white_id"], row["black_id"], play),
            **{name: row[name] for name in (*copied, "white_rating_before", "black_rating_before")},
            **{name: storable(row[name]) for name in ("reason", "summary", "worker")},
            **{name: _time(dict(row).get(name)) for name in times},
        )
        if key := self.filing.stated_key(game):
            match.rating_list = self.filing.file(key)
        elif status in Match.VALID:
            self.boardless.append(match)
        return match

    def _rate(self, batch: Batch, completed: list[Match]) -> None:
        """Store the rating changes that the `completed` matches of `batch` cause."""
        changes = []
        for id, delta in elo.period_deltas(map(Match.scored, completed), batch.k_factor).items():
            self.ratings[id] += delta
            at = batch.closed_at or batch.created_at
            changes.append(
                RatingChange(
                    engine_id=id, batch=batch, delta=delta, rating_after=self.ratings[id], at=at
                )
            )
        RatingChange.objects.bulk_create(changes)

    def _summary(self, batches: list[Batch]) -> list[str | Notice]:
        lines: list[str | Notice] = [
            f"Imported {count(len(self.engines), 'engine')}, {count(len(batches), 'batch')} and "
            f"{count(self.statuses.total(), 'match')} into pool {self.pool}.",
            f"Relative commands and paths are taken from {self.workdir}.",
        ]
        if not self.keep_ids:
            lines.append("This arena had games already, so batches and matches have new numbers.")
        if running := self.statuses["running"]:
            lines.append(f"{count(running, 'running match')} went back to scheduled.")
        for batch in batches:
            if batch.status == Batch.Status.OPEN:
                play = Remedy("play it", "resume_batch", batch=batch.pk)
                lines.append(Notice(f"{batch} is open.", (Remedy("finish it", "report"), play)))
        return lines


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
