"""Tests that a program which dies while the worker is stopping is not blamed for it."""

import pytest

from runner.games.errors import EngineError, StoppedError
from runner.games.process.channel import Channel
from runner.games.process.poller import ProcessPoller, Stop

ERRORS = [(Stop.NO, EngineError), (Stop.SOON, StoppedError)]


def read_after_exit(script, stop):
    """Run a shell `script` to its end, and then read its lines while the worker says `stop`."""
    with ProcessPoller(lambda: stop) as poller:
        process = poller.spawn(["sh", "-c", script])
        while not process.stdout_closed or process.exit_code() is None:
            poller.pump(poller.now() + 0.01)
        list(Channel(poller, process, "engine").lines(poller.now() + 60))


@pytest.mark.parametrize(("stop", "error"), ERRORS)
def test_a_death_is_a_crash_unless_the_worker_is_stopping(stop, error):
    with pytest.raises(error):
        read_after_exit("kill -TERM $$", stop)


@pytest.mark.parametrize("code", [0, 3])
def test_an_exit_is_reported_while_the_worker_stops_so_that_a_controllers_game_counts(code):
    with pytest.raises(EngineError, match=f"exited with code {code}"):
        read_after_exit(f"echo result; exit {code}", Stop.SOON)


@pytest.mark.parametrize(("stop", "error"), ERRORS)
def test_a_start_that_fails_is_the_engines_fault_unless_the_worker_is_stopping(
    stop, error, tmp_path
):
    with ProcessPoller(lambda: stop) as poller, pytest.raises(error):
        poller.spawn([str(tmp_path)])
