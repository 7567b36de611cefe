"""Play or follow a run from a terminal, print its result, and set the exit code.

Every command that starts a run ends in `run_and_follow`. Unless the run is detached or manual, the
command owns the run: it starts worker processes of its own, and they play the games. A detached run
is left to standing workers, which are those of `serve`, `worker` or `qcluster`.
"""

import argparse
import math
import signal
import time
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, Self

from arena.config.home import PROGRAM
from arena.terminal import reports, tablebases
from arena.terminal.as_json import say_one
from arena.terminal.command import Exit, say, warn
from arena.terminal.display import Display
from arena.terminal.shard_files import ShardWriter
from arena.wording import remedies
from matches.models import Match, Run
from matches.selectors import standings
from matches.services.ledger import streaks
from matches.services.runs import experiment_runs, kinds, lifecycle, resuming, selfplay
from matches.services.runs.lifecycle import RunOwner
from registry.errors import ConflictError, InvalidError
from registry.inputs.text import count
from registry.models import Pool
from registry.services.audit import Actor
from runner.lifeline import on_stop_signals
from runner.services import workers
from runner.services.retrying import retry_on_db_error

POLL_SECONDS = 0.3
"""How long a command waits between two checks of a run or of its workers."""
IDLE_NOTICE_BELOW = 0.85
"""The user is told about `--overlap` if the workers were busy for less than this share of a run."""
LAST_WRITING_SECONDS = 3
"""How long a self-play command keeps writing shards after Ctrl+C."""
RUN_SERIALIZERS = {
    "rate": "lists.RatingRunSerializer",
    "tournament": "lists.TournamentSerializer",
    "gate": "tests.GateSerializer",
    "compare": "tests.ComparisonSerializer",
    "screen": "screens.ScreenSerializer",
    "tune": "tunings.TuningSerializer",
    "speed": "speed_tests.SpeedTestSerializer",
    "selfplay": "selfplay.SelfPlaySerializer",
}
"""The serializer that `--json` uses for each kind of run."""
INTERRUPTED = (130, "The command was interrupted.")
"""The exit code and the reason after Ctrl+C or another stop signal."""
EXITS = {
    "rejected": (3, "The gate was rejected."),
    "failed": (3, "The test has failed."),
    "inconclusive": (4, "The test was inconclusive."),
    "unreachable": (4, "The error cannot be reached."),
    "overtaken": (5, "The gate passed, but its opponent had lost the title."),
}
"""The exit code and the reason for each outcome of a finished run. Other outcomes exit with 0."""


class Interruption:
    """A context manager in which SIGINT, SIGTERM and SIGHUP only set `requested` to True.

    The code inside checks that flag, so that it stops at a safe point.
    """

    def __init__(self) -> None:
        self.requested = False
        self._before: dict[int, Any] = {}

    def __enter__(self) -> Self:
        self._before = on_stop_signals(self._request)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def _request(self, *_: object) -> None:
        self.requested = True


def add_jobs(parser: argparse.ArgumentParser, default: int | None = 1) -> None:
    """Add `--jobs` with this `default`, and the other flags that configure this host's workers."""
    parser.add_argument(
        "--jobs",
        type=int,
        default=default,
        metavar="N",
        help="games at a time (1, or for `serve` up to 2)",
    )
    parser.add_argument("--pin-cpus", action="store_true", help="give each job its own core")
    parser.add_argument(
        "--oversubscribe", action="store_true", help="let timed games have more threads than cores"
    )
    tablebases.add_flag(parser)


def worker_config(options: argparse.Namespace, **details: Any) -> workers.WorkerConfig:
    """Return the configuration of this process's workers, from the flags of `add_jobs`.

    `details` are further fields of `WorkerConfig`.
    """
    return workers.WorkerConfig(
        workers.own_name(),
        options.jobs or 1,
        pin_cpus=options.pin_cpus,
        oversubscribe=options.oversubscribe,
        syzygy=tablebases.folders(options),
        **details,
    )


def beyond_cores(config: workers.WorkerConfig) -> list[str]:
    """Return a warning if there are more jobs than timed games can use here, else an empty list."""
    if config.jobs <= config.timed_threads:
        return []
    return [
        f"This machine has {count(config.timed_threads, 'core')}, so timed games use no more than "
        f"that many of the {config.jobs} jobs. --oversubscribe lifts the limit."
    ]


def add_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags of a command that plays a run, such as `--jobs`, `--detach` and `--quiet`."""
    add_jobs(parser, default=None)
    parser.add_argument("--detach", action="store_true", help="leave it to standing workers")
    parser.add_argument("--quiet", action="store_true", help="do not print each game")
    parser.add_argument("--logs-dir", metavar="DIR", help="where each game's log and metrics go")


def owner(options: argparse.Namespace, pool: Pool, *, here: bool) -> RunOwner:
    """Return who plays the run: this command if `here` is true, or else the standing workers.

    The result also holds the number of jobs and the log directory. `--jobs` is checked, and the
    directory of `--logs-dir` is created if the games are played here.
    """
    jobs = 1 if options.jobs is None else options.jobs
    workers.require_jobs(jobs, pin_cpus=options.pin_cpus)
    logs = Path(options.logs_dir).absolute() if options.logs_dir else None
    if logs and here:
        try:
            logs.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InvalidError(f"Cannot keep logs in {logs}: {error.strerror}.") from None
    if not here and options.jobs is None:
        return replace(workers.standing_owner(pool), logs_dir=str(logs or ""))
    return RunOwner(workers.own_name() if here else "", jobs, str(logs or ""))


def run_and_follow(
    start: Callable[[], Run], options: argparse.Namespace, actor: Actor, notes_reported: int = 0
) -> None:
    """Call `start` to get a run, play or follow the run to its end, and print the result.

    A detached or manual run is only announced. `start` is called with the stop signals already
    caught, so Ctrl+C does not raise inside it. `notes_reported` is how many of the run's notes the
    caller has printed already.

    Raise `Exit` after Ctrl+C or for an outcome in `EXITS`, such as a failed test. Raise
    `ConflictError` if the run did not finish for another reason.
    """
    as_json = vars(options).get("json", False)
    with Interruption() as interruption:
        run = start()
        if not run.is_speed_test:
            warn(reports.conditions(run))
        if not run.has_matches:
            warn(f"{run} runs {kinds.of(run).summary().order}.")
        if run.is_active and (options.detach or not run.owner):
            warn(*run.notes[notes_reported:])
            _announce(run, as_json=as_json)
            return
        folder = run.selfplay.folder if run.is_selfplay else None
        writer = ShardWriter(run, folder) if folder else None
        run = _play(run, options, actor, interruption, notes_reported, writer)
        summary = present(run, as_json=as_json)
        if run.is_selfplay:
            _finish_writing(run, writer, interruption, as_json=as_json)
        # A gate can be followed by a second run, which rates the winner with fresh games.
        for rating_run in experiment_runs.with_rating_run(run)[1:]:
            _play_rating_games(rating_run, options, actor, interruption)
    _exit(run, summary, interrupted=interruption.requested)


def _play(
    run: Run,
    options: argparse.Namespace,
    actor: Actor,
    interruption: Interruption,
    notes_reported: int = 0,
    writer: ShardWriter | None = None,
) -> Run:
    """Show `run` until it stops or Ctrl+C is pressed, and return it freshly loaded.

    If this command owns the run, start the workers that play it. Otherwise only follow it.
    `writer`, if given, writes a self-play run's shards to files in the meantime.
    """
    config, jobs = worker_config(options, actor=actor, run=run.pk), options.jobs or 1
    as_json = vars(options).get("json", False)
    display = Display(run, quiet=options.quiet, data_on_stdout=as_json)
    display.follower.notes_reported = notes_reported
    started, is_own = time.monotonic(), run.owner == config.name

    def writing_shards_before(wait: Callable[[float], None]) -> Callable[[float], None]:
        """Return a replacement for `wait` that first writes any new shards.

        The replacement skips the wait if shards are still left to write.
        """

        def write_then_wait(seconds: float) -> None:
            if not writer or writer.catch_up(lambda: interruption.requested, seconds):
                wait(seconds)

        return write_then_wait

    if is_own:
        from runner.cluster import Cluster  # noqa: PLC0415 (slow to import)

        is_timed = run.played_under.movetime or run.played_under.tc
        if is_timed:
            warn(*beyond_cores(config))
        with Cluster(config) as cluster, display:
            if not (is_timed or run.is_speed_test):
                _load_for_presenting(run, as_json=as_json)
            _follow(
                display,
                interruption,
                lambda latest: cluster.is_alive() and latest.owner == config.name,
                writing_shards_before(cluster.wait),
            )
    elif run.is_active:
        with display:
            _follow(
                display,
                interruption,
                lambda latest: latest.is_active,
                writing_shards_before(time.sleep),
            )
    run = retry_on_db_error(display.update, lambda: interruption.requested)
    busy = display.seconds_played / jobs / (time.monotonic() - started)
    waits = kinds.of(run).waits_for_slowest() and jobs > 1
    if waits and run.status == Run.Status.FINISHED and busy < IDLE_NOTICE_BELOW:
        warn(
            f"Workers were busy {busy:.0%} of the time, because each wave waits for its slowest "
            "game. --overlap lets them play ahead."
        )
    return run


def _finish_writing(
    run: Run, writer: ShardWriter | None, interruption: Interruption, *, as_json: bool
) -> None:
    """Write the last shards of a self-play run, and print where its games are.

    Without a `writer`, print the command that writes them. Once all games are written, the run
    forgets its folder, so the same command then starts a new run. Raise `Exit` if the run is
    finished but some of its games are not written.
    """
    print_text = warn if as_json else say
    if not writer:
        if run.played:
            print_text(f"Write its games out with `{PROGRAM} shards {run.pk} --out DIR`.")
        return
    was_interrupted, interruption.requested = interruption.requested, False
    is_complete = run.selfplay.is_complete
    # After Ctrl+C the workers' last shards are still written, but a long backlog is not.
    seconds = LAST_WRITING_SECONDS if was_interrupted else math.inf
    has_all = writer.catch_up(lambda: interruption.requested, seconds)
    interruption.requested |= was_interrupted
    print_text(str(writer))
    if has_all and is_complete:
        selfplay.forget_folder(run.pk)
    elif run.status == Run.Status.FINISHED:
        warn("The same command writes the rest.")
        raise Exit(*INTERRUPTED)


def taken_over(run: Run, owner: RunOwner, actor: Actor) -> Run:
    """Make `owner` the owner of an active `run`, and return the run.

    If its owner was a command that has died, its running games are scheduled again. The run is left
    unchanged if it is not active, or if it belongs to another command that may still be alive.
    """
    is_free = not run.owner or workers.is_dead_local_process(run.owner)
    if run.is_active and is_free:
        return resuming.resume(run, {}, owner, recover_running=bool(run.owner), actor=actor)
    return run


def _load_for_presenting(run: Run, *, as_json: bool) -> None:
    """Import the slow modules that `present` needs, while the workers play.

    The import occupies a core for a moment, so do not call this during timed games.
    """
    if as_json:
        import_module("arena.api.serializers.runs")
    elif run.is_fitted and not run.is_experiment:
        import_module("matches.rating.fit")


def _play_rating_games(
    run: Run, options: argparse.Namespace, actor: Actor, interruption: Interruption
) -> None:
    """Play `run`, the fresh games that rate a gate's winner, if this command owns it.

    If these games break, the exit code is still that of the gate's verdict. Ctrl+C raises `Exit`.
    """
    if run.owner != workers.own_name():
        return
    warn("", f"{run} rates {run.focus_id} with {count(run.games, 'fresh game')}.")
    run = _play(run, options, actor, interruption)
    if run.status == Run.Status.FINISHED:
        warn(*kinds.of(run).summary().report, *filter(None, [run.message]))
        return
    warn(_unfinished_message(run))
    if interruption.requested:
        raise Exit(*INTERRUPTED)


def watch(run: Run, *, quiet: bool, as_json: bool) -> None:
    """Follow a run that other workers play, print its result, and set the exit code.

    Ctrl+C ends only the watching, and the run continues. A nonzero exit code is raised as `Exit` or
    `ConflictError`, as in `run_and_follow`.
    """
    with (
        Interruption() as interruption,
        Display(run, quiet=quiet, data_on_stdout=as_json) as display,
    ):
        run = _follow(display, interruption, lambda latest: latest.is_active)
    if interruption.requested and run.is_active:
        warn(f"{run} goes on. Halt it with `pause {run.pk}`, or end it with `stop {run.pk}`.")
        raise Exit(*INTERRUPTED)
    _exit(run, present(run, as_json=as_json), interrupted=False)


def _follow(
    display: Display,
    interruption: Interruption,
    should_continue: Callable[[Run], bool],
    sleep: Callable[[float], None] = time.sleep,
) -> Run:
    """Update `display` until `should_continue(run)` is false or a stop signal arrives.

    If the run is paused or handed over, keep following until this command's running games end. If
    this command was presumed dead, take the run back. Return the run as it was last loaded. `sleep`
    is called between two updates.
    """
    own_games = Match.objects.leased().filter(
        status=Match.Status.RUNNING, worker=workers.own_name()
    )

    def refresh() -> Run:
        run = display.update()
        # If this command was silent for too long, it was presumed dead and its run interrupted.
        if lifecycle.was_presumed_dead(run, workers.own_name()) and not interruption.requested:
            lifecycle.take_back(run.pk, workers.own_name())
            run = display.update()
        return run

    def stopping() -> bool:
        return interruption.requested

    while True:
        run = retry_on_db_error(refresh, stopping)
        # When a run is paused or handed over, the games in progress here still finish.
        finishing = (
            run.status in (Run.Status.PAUSED, Run.Status.ACTIVE) and run.owner != workers.own_name()
        )
        if interruption.requested or not (
            should_continue(run) or (finishing and retry_on_db_error(own_games.exists, stopping))
        ):
            return run
        sleep(POLL_SECONDS)


def _announce(run: Run, *, as_json: bool) -> None:
    """Print that `run` is left to standing workers or to manual reports, and what to do next."""
    warn(*workers.unserved(run))
    if run.manual:
        message = f"{run} is manual. Play its games (`pending`) and `report` them."
    else:
        message = f"{run} is left to standing workers. Follow it with `{PROGRAM} watch {run.pk}`."
    (warn if as_json else say)(message)
    if as_json:
        _say_json(run)


def _say_json(run: Run) -> None:
    usual = "tests.ExperimentSerializer" if run.is_experiment else "runs.RunSerializer"
    say_one(RUN_SERIALIZERS.get(run.kind, usual), run)


def present(run: Run, *, as_json: bool) -> kinds.RunSummary:
    """Print the result of `run`, and return its summary.

    With `as_json`, the JSON goes to stdout and all text goes to stderr.
    """
    summary, print_text = kinds.of(run).summary(), warn if as_json else say
    finished = run.status == Run.Status.FINISHED
    if as_json:
        _say_json(run)
    print_text(*reports.paths(run))
    if finished and run.has_matches and not (run.is_experiment or as_json):
        if run.kind == Run.Kind.TOURNAMENT or not run.is_fitted:
            say(*reports.run_score(run), "" if run.rated else "These games are unrated.")
        if run.is_fitted:
            say(*reports.leaderboard(standings.after(run).around(run)))
    print_text(*summary.report)
    print_text(*streaks.overtime_notes(run))
    if finished and run.message:
        warn(f"{run} is finished after {run.done()}. {run.message}")
    if run.verdict == Run.Verdict.INCONCLUSIVE and not run.stage.experiment.is_spoiled:
        warn(f"Go on with `{PROGRAM} extend {run.pk} --games N`.")
    return summary


def _exit(run: Run, summary: kinds.RunSummary, *, interrupted: bool) -> None:
    """Return normally if the command should exit with 0, and raise otherwise.

    Raise `Exit` for an outcome in `EXITS`, or if a stop signal halted the run (`interrupted`).
    Raise `ConflictError` for any other unfinished run.
    """
    if run.status == Run.Status.FINISHED:
        if summary.outcome in EXITS:
            raise Exit(*EXITS[summary.outcome])
    elif interrupted and not run.is_active:
        warn(f"{run} is {run.shown_status} {_progress_phrase(run)}. {_resume_hint(run)}")
        raise Exit(*INTERRUPTED)
    else:
        raise ConflictError(_unfinished_message(run))


def _unfinished_message(run: Run) -> str:
    """Return a message that says why `run` is not finished, and how to continue it."""
    progress = _progress_phrase(run)
    if run.is_active:
        return f"{run} was taken over {progress}. Follow it with `watch {run.pk}`."
    verb = "could not go on" if run.status == Run.Status.FAILED else f"was {run.status}"
    message = f"{run} {verb} {progress}. {remedies.word(run.notice, 'command')}".strip()
    return f"{message} {_resume_hint(run)}" if run.status in Run.UNFINISHED else message


def _progress_phrase(run: Run) -> str:
    return (
        f"after {run.done()}" if run.is_speed_test else f"after {run.played} of {run.games} games"
    )


def _resume_hint(run: Run) -> str:
    return f"Go on with `{PROGRAM} resume --run {run.pk}`."
