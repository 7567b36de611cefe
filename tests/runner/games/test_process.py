"""Tests that a program which dies while the worker is stopping is not blamed for it."""

import pytest

from runner.games.errors import EngineError, StoppedError
from runner.games.process.channel import Channel
from runner.games.process.poller import ProcessPoller, Stop

ERRORS = [(Stop.NO, EngineError), (Stop.SOON, StoppedError)]


@pytest.mark.parametrize(("stop", "error"), ERRORS)
def test_output_that_ends_is_a_crash_unless_the_worker_is_stopping(stop, error):
    with ProcessPoller(lambda: stop) as poller:
        process = poller.spawn(["sh", "-c", "kill -TERM $$"])
        while not process.stdout_closed:
            poller.pump(poller.now() + 1)
        with pytest.raises(error):
            list(Channel(poller, process, "engine").lines(poller.now() + 60))


@pytest.mark.parametrize(("stop", "error"), ERRORS)
def test_a_start_that_fails_is_the_engines_fault_unless_the_worker_is_stopping(
    stop, error, tmp_path
):
    with ProcessPoller(lambda: stop) as poller, pytest.raises(error):
        poller.spawn([str(tmp_path)])
