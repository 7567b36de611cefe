"""A progress bar for slow work other than games, such as reading a large file."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from registry.inputs.text import printable


@contextmanager
def reading(label: str) -> Iterator[Callable[[int, int], None] | None]:
    """Yield a function `report(done, total)` that draws a progress bar on stderr.

    The bar appears with the first call. If stderr is not a terminal, yield None instead.
    """
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress  # noqa: PLC0415 (slow to import)
    from rich.console import Console  # noqa: PLC0415

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
    )
    task = bar.add_task(printable(label))
    with ExitStack() as stack:

        def report(done: int, total: int) -> None:
            if not bar.live.is_started:
                stack.enter_context(bar)
            bar.update(task, completed=done, total=total)

        yield report
