"""The progress bar that stays under a run's output."""

from typing import TextIO

from rich import progress
from rich.console import Console, Group
from rich.live import Live
from rich.text import Text


class LiveBar:
    """A progress bar with a score line, kept at the bottom of the terminal until `close`."""

    def __init__(self, stream: TextIO) -> None:
        console = Console(file=stream, highlight=False)
        self._bar = progress.Progress(
            progress.BarColumn(),
            progress.TextColumn("{task.description}"),
            progress.TimeElapsedColumn(),
            progress.TextColumn("elapsed"),
            progress.TimeRemainingColumn(),
            progress.TextColumn("{task.fields[left]}"),
            console=console,
            speed_estimate_period=3600,
        )
        self._task: progress.TaskID | None = None
        self._live = Live(
            console=console, transient=True, auto_refresh=False, redirect_stderr=False
        )
        self._live.start()

    def update(self, played: int, total: int | None, score: str) -> None:
        """Redraw the bar. `total` is None if the number of games is not known in advance."""
        if self._task is None:
            self._task = self._bar.add_task(
                "", total=total, completed=played, left="left" if total else ""
            )
        games = f"{played}/{total} games" if total else f"{played} games"
        self._bar.update(self._task, completed=played, description=games)
        self._live.update(Group(self._bar, Text(score)), refresh=True)

    def print(self, text: str) -> None:
        """Print `text` above the bar."""
        self._live.console.out(text)

    def close(self) -> None:
        self._live.stop()
