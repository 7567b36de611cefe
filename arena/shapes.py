"""The JSON form of each object, the same for commands and the API. Keys are a contract."""

from datetime import datetime
from typing import Any

from django.db.models import Prefetch

from matches.models import Batch, GameRecord, Gate, Match, Run
from matches.models.match import SIDES, MatchQuerySet
from matches.services.standings import Record, Standing
from registry.models import Book, Engine, Pool

Shape = dict[str, Any]


def _fields(row: object, names: str) -> Shape:
    """These attributes under their own names, with times as ISO 8601."""
    values = ((name, getattr(row, name)) for name in names.split())
    return {k: v.isoformat(timespec="seconds") if isinstance(v, datetime) else v for k, v in values}


def pool(pool: Pool) -> Shape:
    return _fields(pool, "name controller conditions overlap") | {
        "game": pool.game or None,
        "champion": pool.champion_id,
        "anchor": pool.anchor_id,
    }


def book(book: Book) -> Shape:
    return _fields(book, "id name game size sha256") | {"chess960": bool(book.chess960_line)}


def engine(engine: Engine) -> Shape:
    return _fields(
        engine,
        "id name command rating initial_rating enabled training stateful max_parallel parent_id "
        "options workdir created_at",
    ) | {
        "pool": engine.pool.name,
        "artifacts": [_fields(file, "name path sha256 stored") for file in engine.artifacts.all()],
    }


def standing(row: Standing) -> Shape:
    fitted = row.fitted
    return {
        **_fields(row.engine, "id name rating"),
        **_fields(row.rated, "games wins draws losses"),
        "white_games": row.rated.whites,
        "black_games": row.rated.games - row.rated.whites,
        **_fields(row.engine, "enabled training"),
        "pool": row.engine.pool.name,
        "fitted": fitted and fitted.rating,
        "error95": fitted and fitted.error95,
        "group": fitted and fitted.group,
        **_fields(row, "fitted_games forfeits voids champion"),
    }


def head_to_head(record: Record) -> Shape:
    return _fields(record, "engine opponent games wins draws losses score")


def pairing(match: Match) -> Shape:
    """A suggested or just scheduled match."""
    return {
        "match_id": match.pk,
        **_fields(match, "batch_id ordinal white_id black_id"),
        "white_name": match.white.name,
        "black_name": match.black.name,
        **_fields(match, "white_command black_command"),
        "white_rating": match.white_rating_before,
        "black_rating": match.black_rating_before,
        "opening": match.opening,
    }


def with_match_details(matches: MatchQuerySet) -> MatchQuerySet:
    """Loads what `match` reads, in a fixed number of queries."""
    records = GameRecord.objects.defer("log", "metrics", "boards")
    return matches.prefetch_related("white", "black", "batch", "pool", Prefetch("record", records))


def match(match: Match) -> Shape:
    record = getattr(match, "record", None) or GameRecord()
    return {
        **_fields(match, "id batch_id ordinal white_id black_id"),
        "white_name": match.white.name,
        "black_name": match.black.name,
        **_fields(
            match,
            "white_command black_command white_rating_before black_rating_before white_delta "
            "black_delta status",
        ),
        "result": match.result or None,
        "termination": match.termination or None,
        **_fields(match, "reason summary"),
        **_fields(record, "pgn output_log metrics_csv"),
        **_fields(match, "worker scheduled_at started_at reported_at completed_at aborted_at"),
        "rated": match.batch.rated,
        "strategy": match.batch.strategy or None,
        "batch_status": match.batch.status,
        "pool": match.pool.name,
        "run_id": match.batch.run_id,
        "fault": match.fault or None,
        "excluded": bool(match.exclusion),
        "diagnostics": record.diagnostics,
        **_fields(match, "repeat opening"),
        **{f"{side}_seed": match.side(side)["seed"] for side in SIDES},
    }


def batch(batch: Batch) -> Shape:
    return _fields(
        batch, "id run_id kind status rated k_factor seed note conditions created_at closed_at"
    ) | {"pool": batch.pool.name, "engine": batch.focus_id, "strategy": batch.strategy or None}


def run(run: Run) -> Shape:
    return _fields(
        run,
        "id kind status rated games played seed k_factor batch_size overlap conditions owner "
        "left_out notes message started_by created_at ended_at",
    ) | {"pool": run.pool.name, "engine": run.focus_id, "strategy": run.strategy or None}


def gate(gate: Gate) -> Shape:
    score, found, test = gate.score, gate.estimate, gate.rule.sprt
    return {
        "id": gate.pk,
        "candidate": gate.candidate_id,
        "champion": gate.champion_id,
        "verdict": gate.verdict or None,
        **_fields(score, "games wins draws losses win_rate"),
        **_fields(gate, "elo_before elo_after"),
        "pentanomial": list(score.pentanomial),
        "llr": test and (score.llr or 0.0),
        "lower": test and test.lower,
        "upper": test and test.upper,
        "elo": found and found.elo,
        "ci95": found and [found.low, found.high],
        "los": found and found.los,
        "repeats": score.repeats,
        "max_games": gate.games,
        "threshold": None if test else float(gate.rule.threshold),
        "sprt": gate.test,
        "status": gate.run.status,
        **_fields(gate, "reason run_id batch_id"),
    }
