"""Provides a worker that plays in the test's own process."""

import pytest

from runner import tasks
from runner.services import workers
from runner.worker import loop


@pytest.fixture(params=["", "http://testserver"], ids=["database", "http"])
def work(request, transactional_db, arena, mark, site_in_process, monkeypatch):
    """Return a function that plays all waiting games. A test runs once per kind of source."""
    monkeypatch.setattr(loop, "LINGER_SECONDS", 0)
    config = workers.WorkerConfig("here", 1, url=request.param)
    tasks.source_for(config, lambda: False).sign_on()

    def work():
        tasks.play_matches(config)
        tasks.process_loop(config).engines.close_idle()

    yield work
    tasks.process_loop.cache_clear()
    tasks.shared_machine.cache_clear()


# A test with this mark runs with the database source only, and not also over HTTP.
through_the_database = pytest.mark.parametrize("work", [""], ids=["database"], indirect=True)
