"""Show a run's progress in the terminal while it is played."""

import sys
import time
from collections import Counter
from typing import TYPE_CHECKING, Self

from arena.terminal import reports
from arena.terminal.command import say, warn
from arena.wording import remedies
from matches.models import Match, Run
from matches.models.match import WHITE_SCORE
from matches.selectors.following import Follower
from matches.services.runs import kinds, lifecycle
from registry.games.outcomes import Termination
from registry.inputs.text import count, printable
from runner.services import workers

if TYPE_CHECKING:
    from arena.terminal.live import LiveBar

SCORES_SHOWN = 4
"""How many engines' scores are shown under the progress bar."""
STATUS_SECONDS = 2
"""The minimum time between two score lines when there is no progress bar."""


class Display:
    """Prints a run's finished games, rating changes and score each time `update` is called.

    Used as a context manager on a terminal, it also keeps a progress bar under the output. A run
    that keeps its own score, such as a test, shows no game records or rating changes. `quiet`
    leaves out game records, rating changes and score lines, but not forfeits or void games.
    `data_on_stdout` moves all output to stderr, which keeps stdout free for JSON.
    """

    def __init__(self, run: Run, *, quiet: bool = False, data_on_stdout: bool = False) -> None:
        self.follower, self.quiet = Follower(run), quiet
        self._print = warn if data_on_stdout else say
        self._stream = sys.stderr if data_on_stdout else sys.stdout
        self._bar: LiveBar | None = None
        self._has_games = not run.is_speed_test
        self._points: Counter[str] = Counter()
        self._games: Counter[str] = Counter()
        self._status = self._waiting = ""
        self._last_news = self._last_status = time.monotonic()
        self.seconds_played = 0.0
        for white, black, result, games in self.follower.earlier:
            self._count(white, black, result, games)

    def __enter__(self) -> Self:
        # The bar counts games. A speed test has none, so it prints status lines instead.
        if self._stream.isatty() and self._has_games:
            from arena.terminal.live import LiveBar  # noqa: PLC0415 (slow to import)

            self._bar = LiveBar(self._stream)
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.close()
            self._bar = None

    def update(self) -> Run:
        """Print what has happened since the last call, and return the freshly loaded run."""
        news = self.follower.news()
        run, lines = news.run, []
        kind = kinds.of(run)
        self._notify(*news.notes)
        for record in news.games:
            match = record.match
            self._count(match.white_id, match.black_id, match.result)
            if match.started_at and match.reported_at:
                self.seconds_played += (match.reported_at - match.started_at).total_seconds()
            if not self.quiet and not kind.keeps_score:
                lines += reports.game_block(record)
            elif match.termination == Termination.BUILD_FAILURE:
                continue  # The run's message reports the build failure, with its log.
            elif match.fault or match.status == Match.Status.VOID:
                self._notify(reports.game_line(match))
        for batch, changes in news.closed:
            if batch.rated and not self.quiet and not kind.keeps_score:
                lines += [*reports.closed_batch(batch, changes), ""]
        self._show(*lines)
        self._show_status(kind)
        if news.games:
            self._last_news = time.monotonic()
        elif time.monotonic() - self._last_news > 1:
            self._explain_wait(run)
        return run

    def _count(self, white: str, black: str, result: str, games: int = 1) -> None:
        """Add `games` games with this `result` to both engines' scores, kept in half points."""
        if result in WHITE_SCORE:
            self._games.update({white: games, black: games})
            half_points = int(2 * WHITE_SCORE[result])
            self._points.update({white: games * half_points, black: games * (2 - half_points)})

    def _show_status(self, kind: kinds.RunKind) -> None:
        """Update the progress bar.

        Without a bar, only a run that keeps its own score, such as a test, prints that score. It
        does so from time to time, if the score has changed.
        """
        run = kind.run
        if not kind.keeps_score:
            best = sorted(self._games, key=lambda id: (id != run.focus_id, -self._points[id], id))
            shown = (
                f"{id} {self._points[id] / 2:g}/{self._games[id]}" for id in best[:SCORES_SHOWN]
            )
            if self._bar:
                self._bar.update(run.played, run.games, printable("  ".join(shown)))
            return
        due = time.monotonic() - self._last_status > STATUS_SECONDS and not self.quiet
        if self._bar or due:
            summary = kind.summary()
            if self._bar:
                self._bar.update(run.played, None if summary.nearness else run.games, summary.score)
            elif summary.score != self._status:
                done = count(summary.counted, "game") if self._has_games else run.done()
                self._show(f"{done}: {summary.score}")
                self._status, self._last_status = summary.score, time.monotonic()

    def _explain_wait(self, run: Run) -> None:
        """Print why the run is making no progress, unless that reason was just printed."""
        self._last_news = time.monotonic()
        causes = [lifecycle.waiting_for(run), *workers.unserved(run)]
        waiting = " ".join(remedies.word(cause, "command") for cause in causes).strip()
        if run.owner and not waiting:
            foreign = Match.objects.leased().filter(run=run).exclude(worker=run.owner)
            if foreign.filter(status=Match.Status.RUNNING).exists():
                waiting = (
                    "Some games are still leased to an earlier worker. They are played again if "
                    "its lease ends, or at once with `resume --recover-running`."
                )
        if waiting and waiting != self._waiting:
            self._notify(waiting)
        self._waiting = waiting

    def _show(self, *lines: str) -> None:
        if self._bar and lines:
            self._bar.print(printable("\n".join(lines)))
        else:
            self._print(*lines)

    def _notify(self, *lines: str) -> None:
        """Print a warning on stderr, or above the progress bar if stderr is a terminal too."""
        (self._show if self._bar and sys.stderr.isatty() else warn)(*lines)
