"""Format leaderboards, matches, batches and runs as lines of text for the terminal."""

from collections.abc import Iterable, Sequence

from arena.wording import previews, remedies
from matches.experiments.spsa import Spsa
from matches.models import Batch, GameRecord, Match, RatingChange, Run
from matches.selectors import games
from matches.selectors.standings import Leaderboard, Standing
from matches.services.ledger import batches, lists
from matches.services.runs import kinds
from matches.services.runs.effects import Effects
from registry.conditions import SEARCH_LIMITS, as_flags, notable
from registry.games.outcomes import SIDES
from registry.inputs.text import count, table
from registry.models import Book
from registry.programs import controllers

WIDEST_GRID = 12
"""The most engines that a crosstable shows as a grid."""


def leaderboard(board: Leaderboard) -> list[str]:
    """Return the leaderboard as a table, followed by notes on how to read it."""
    pool = board.pool
    if board.hidden and not board.rows:
        return [f"No engine has so many games at {board.choice.shown}.", *other_lists(board.choice)]
    if not board.rows:
        return [f"Pool {pool} has no engines to list. Add one with `register`."]
    grouped = any(row.fitted.group > 1 for row in board.rows if row.fitted)
    header = [">#", "Engine", ">Fitted", ">±95%", ">LOS", ">Games", ">W", ">D", ">L"]
    header += [">Score", ">Av.Opp", ">Draws", *([">Change"] if board.since else [])]
    header += [">Elo", ">Rated", ">Forfeits", ">Voids", ""]
    rows = (
        (
            row.rank or "-",
            row.engine.pk,
            *_fitted_cells(row),
            *([row.change_in_words] if board.since else []),
            f"{row.engine.rating:.1f}",
            row.rated.games,
            row.forfeits,
            row.voids,
            _remarks(row, grouped),
        )
        for row in board.rows
    )
    lines = [f"Leaderboard of pool {pool} at {board.choice.shown}", *table(header, rows)]
    if (fit := board.fit).ratings:
        lines.append(
            f"The first move is worth {fit.advantage:+z.0f} ±{fit.advantage_error95:.0f}. Draws "
            f"are {fit.draw_rate:.1%} of the games, and {fit.draw_rate_between_equals:.1%} "
            "between equals."
        )
    if board.since:
        lines.append(f"Change is against a fit of the games before {board.since}.")
    if board.hidden:
        lines.append(f"Not shown: {count(board.hidden, 'engine')}. All games count in the fit.")
    if grouped:
        lines.append(
            "Engines of different groups have no games between them: they are not comparable."
        )
    if apart := board.apart():
        lines.append(remedies.word(apart, "command"))
    return lines + other_lists(board.choice)


def other_lists(choice: lists.Choice) -> list[str]:
    """Return a line that names the pool's other rating lists, or no line if it has none."""
    if not choice.others:
        return []
    return [f"This is the list at {choice.shown}. Others: {lists.name_some(choice.others)}."]


def _fitted_cells(row: Standing) -> list[object]:
    if not (found := row.fitted):
        return ["-", "-", "", 0, 0, 0, 0, "", "", ""]
    rating, error = f"{found.rating:.0f}", f"{found.error95:.0f}"
    los = "" if row.los is None else f"{row.los:.0%}"
    results = [found.games, found.wins, found.draws, found.losses]
    shares = [f"{found.score:.1%}", f"{found.average_opponent:.0f}", f"{found.draw_rate:.1%}"]
    return [rating, error, los, *results, *shares]


def _remarks(row: Standing, grouped: bool) -> str:
    engine = row.engine
    remarks = {
        f'"{engine.name}"': engine.name != engine.pk,
        "champion": row.champion,
        "anchor": row.anchor,
        f"series {engine.series}": bool(engine.series),
        f"step {engine.step}": engine.step is not None,
        "training": engine.training,
        as_flags(engine.limit): bool(engine.limit),
        "disabled" if engine.command else "imported": not engine.enabled,
        f"group {row.fitted and row.fitted.group}": grouped and bool(row.fitted),
    }
    return ", ".join(remark for remark, applies in remarks.items() if applies)


def conditions(run: Run) -> str:
    """Return a sentence that states the run's conditions that differ from the defaults."""
    named = notable(run.conditions)
    if is_unlimited := controllers.takes_no_limit(run.pool):
        named = {name: value for name, value in named.items() if name not in SEARCH_LIMITS}
    book = Book.objects.filter(pk=named.pop("book", 0)).first()
    flags = as_flags(named) or "the controller's own settings"
    if not is_unlimited and not kinds.of(run).played_limit():
        others = as_flags(
            {name: value for name, value in named.items() if name not in SEARCH_LIMITS}
        )
        flags = f"the engines' own limits {others}".strip()
    openings = f", from the book {book} ({count(book.size or 0, 'opening')})" if book else ""
    return f"{run} plays at {flags}{openings}."


def matches(found: Iterable[Match]) -> list[str]:
    """Return a table with a row for each match in `found`."""
    header = (">Match", "In", "White", "Black", "Status", "Result", ">White's Elo", "")
    return table(header, map(_match_cells, found))


def _match_cells(m: Match) -> tuple[object, ...]:
    result = m.pgn_result if m.status in Match.VALID else ""
    delta = "" if m.white_delta is None else f"{m.white_delta:+.1f}"
    remark = f"(excluded) {m.reason}" if m.exclusion else m.reason
    if m.repeat:
        remark = f"(repeat) {remark}"
    return (
        m.pk,
        m.place,
        m.white_label,
        m.black_label,
        m.status,
        result,
        delta,
        remark[:80] or m.worker,
    )


def game_line(match: Match) -> str:
    """Return one line with the match's players, its result or status, and the reason."""
    result = match.pgn_result if match.status in Match.VALID else match.status
    pairing = f"{match.white_label} vs {match.black_label}"
    return f"{match} ({match.place}): {pairing}: {result}. {match.reason}".strip()


def game_block(record: GameRecord) -> list[str]:
    """Return the lines that show one game: its result, the end of stderr, its PGN and log paths."""
    lines = [game_line(record.match)]
    lines += [f"  stderr: {line}" for line in record.diagnostics.get("stderr", [])[-5:]]
    lines += ["", record.pgn.strip(), ""] if record.pgn else []
    if record.output_log:
        lines += [f"Log: {record.output_log}", f"Metrics: {record.metrics_csv}"]
    return [*lines, ""]


def closed_batch(batch: Batch, changes: Sequence[RatingChange]) -> list[str]:
    """Return the lines that report a finalized or cancelled batch and its Elo `changes`."""
    if not changes:
        return [f"{batch} is {batch.status}. No rating changed."]
    width = max(len(change.engine_id) for change in changes)
    return [f"{batch} is finalized (K {batch.k_factor:.4g}):"] + [
        f"  {c.engine_id:{width}}  {c.rating_after - c.delta:7.1f} -> {c.rating_after:7.1f}"
        f"  {c.delta:+.1f}"
        for c in changes
    ]


def batch_outcome(batch_id: int) -> list[str]:
    """Return the lines that report a batch's state after a command has changed it.

    They give its Elo changes, or say that it awaits `finalize` or that its run broke. The list is
    empty while the batch is still being played.
    """
    batch = Batch.objects.get(pk=batch_id)
    if batches.awaits_finalize(batch):
        return [f"{batch} is complete. Apply it with `finalize {batch.pk}`."]
    if batch.status in Batch.LIVE:
        return _failure_lines(batch.run)
    return closed_batch(batch, list(batch.rating_changes.all()))


def outcome(match: Match) -> list[str]:
    """Return the lines that report the state of the batch or test that `match` belongs to.

    The list is empty while that batch or test is still being played.
    """
    return batch_outcome(match.batch_id) if match.batch_id else _test_outcome(match.run_id)


def _test_outcome(run_id: int | None) -> list[str]:
    run = Run.objects.get(pk=run_id or 0)
    return kinds.of(run).summary().report if run.status in Run.OVER else _failure_lines(run)


def _failure_lines(run: Run | None) -> list[str]:
    """Return a line that says why `run` broke, or no line if it did not."""
    if run and run.status == Run.Status.FAILED:
        return [f"{run} could not go on. {remedies.word(run.notice, 'command')}"]
    return []


def aborted(done: Effects) -> list[str]:
    """Return the lines that report what an abort did, and the state of the affected batches."""
    lines = []
    if done.matches or all(run.has_matches for run in done.aborted_runs):
        lines.append(f"Aborted {count(done.matches, 'match')}.")
    lines += [*previews.losses(done, done=True), *previews.leftovers(done, done=True)]
    lines += [line for batch_id in done.batches for line in batch_outcome(batch_id)]
    runs = (place for place in done.taken_out if isinstance(place, Run))
    return lines + [line for run in runs for line in _test_outcome(run.pk)]


def sides(match: Match) -> list[str]:
    """Return a line for each side of `match` that had options or a search limit of its own."""
    lines = []
    for side in SIDES:
        settings = [*map("=".join, match.options(side)), as_flags(match.side(side)["limit"])]
        if any(settings):
            lines.append(
                f"{side.title()}, {match.label(side)}: {', '.join(filter(None, settings))}"
            )
    return lines


def crosstable(
    records: Sequence[games.Record], ids: Sequence[str], *, listed: bool = False
) -> list[str]:
    """Return the head-to-head `records` as a grid of the engines `ids`, in that order.

    If `listed` is true or the grid would be too wide, return a table with a row for each record.
    """
    if listed or len(ids) > WIDEST_GRID:
        rows = (
            (r.engine, r.opponent, r.wins, r.draws, r.losses, f"{r.score:.1%}", *_difference(r))
            for r in records
        )
        return table(("Engine", "Opponent", ">W", ">D", ">L", ">Score", ">Elo", ">±95%"), rows)
    cells = {(r.engine, r.opponent): f"+{r.wins} ={r.draws} -{r.losses}" for r in records}
    grid = ((id, *(cells.get((id, other), ".") for other in ids)) for id in ids)
    return table(("", *(f">{id}" for id in ids)), grid)


def _difference(record: games.Record) -> tuple[str, str]:
    """Return the Elo difference of `record` and its 95% error, as table cells."""
    found = record.estimate
    return f"{found.elo:+.0f}", "inf" if found.error95 is None else f"{found.error95:.0f}"


def run_score(run: Run) -> list[str]:
    """Return a table of each engine's points in `run`, with a crosstable for a tournament."""
    score = games.score_of(run)
    rows = (
        (rank, r.engine, f"{r.points:g}", r.games, r.wins, r.draws, r.losses, f"{r.score:.1%}")
        for rank, r in enumerate(score.standings, 1)
    )
    header = (">#", "Engine", ">Points", ">Games", ">W", ">D", ">L", ">Score")
    lines = [f"Score of run {run.pk}", *table(header, rows)]
    if run.kind == Run.Kind.TOURNAMENT and score.standings:
        records = [r for r in score.crosstable if run.focus_id in (None, r.engine)]
        ids = [record.engine for record in score.standings]
        lines += ["", *crosstable(records, ids, listed=bool(run.focus_id))]
    return lines + score.notes


def paths(run: Run) -> list[str]:
    """Return a table of an SPSA tuning's values at up to six points, from its first to its latest.

    The list is empty for any other run.
    """
    if not run.is_experiment or not isinstance(spsa := run.stages[0].experiment, Spsa):
        return []
    points = run.stages[0].points
    shown = [points[i] for i in sorted({round(n * (len(points) - 1) / 5) for n in range(6)})]
    rows = (
        (parameter.name, *(f"{point[column]:.5g}" for point in shown))
        for column, parameter in enumerate(spsa.parameters, 1)
    )
    return [*table(("After games", *(f">{point[0]:,}" for point in shown)), rows), ""]
