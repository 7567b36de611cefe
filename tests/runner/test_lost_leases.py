"""A worker that has lost its lease changes nothing, whichever source it has."""

from dataclasses import replace
from pathlib import Path

import pytest

from matches.models import Match
from registry.errors import LostLeaseError
from registry.models import Build, Engine, Pin
from runner.messages import (
    BenchFinding,
    Declined,
    FilesFinding,
    NodeLimitFinding,
    Report,
)
from runner.models import Decline
from tests.runner.test_sources import MATE


def played(text):
    return Report.of(replace(MATE, log=text, metric_names=("who",), metrics=({"who": text},)))


def files_of_the_game():
    record = Match.objects.get().record
    return Path(record.output_log).read_text(), Path(record.metrics_csv).read_text().split()[1]


def test_a_late_worker_leaves_the_files_of_the_counted_game(source, connect, arena):
    stale, second = source.claim(), connect("second")
    arena("reset-running", stale.match)
    second.settle(second.claim(), played("counted"))
    second.sign_off()
    with pytest.raises(LostLeaseError):
        source.settle(stale, played("late"))
    with pytest.raises(LostLeaseError):
        source.settle(stale, Declined("it has no GPU", "white"))
    assert files_of_the_game() == ("counted", "counted")


def test_a_repeated_report_leaves_the_files_of_the_first(source):
    lease = source.claim()
    source.settle(lease, played("counted"))
    source.settle(lease, played("repeated"))
    assert files_of_the_game() == ("counted", "counted")


def test_an_aborted_game_leaves_no_files(source, arena, home):
    lease = source.claim()
    arena("abort", "match", lease.match)
    with pytest.raises(LostLeaseError):
        source.settle(lease, played("late"))
    assert not (home / "logs").exists()


def test_a_log_that_cannot_be_written_is_kept_in_the_database_and_names_no_file(source, home):
    (home / "logs").write_text("A file is in the way.")
    source.settle(source.claim(), played("counted"))
    record = Match.objects.get().record
    assert (record.log, record.output_log, record.metrics_csv) == ("counted", "", "")


@pytest.mark.parametrize("taking", [["reset-running"], ["abort", "match"]])
def test_a_late_worker_records_no_finding(source, connect, arena, taking):
    stale = source.claim()
    connect("second")
    Engine.objects.filter(pk="b").update(build=Build.objects.create())
    arena(*taking, stale.match)
    for late in (
        lambda: source.tell(FilesFinding("b", {})),
        lambda: source.tell(NodeLimitFinding("b", honoured=False)),
        lambda: source.tell(BenchFinding("b", 7)),
        lambda: source.settle(stale, Declined("it has no GPU", "white")),
    ):
        with pytest.raises(LostLeaseError):
            late()
    b = Engine.objects.get(pk="b")
    assert (b.honours_nodes, b.build.bench) == (None, None)
    assert not Pin.objects.filter(engine=b).exists()
    assert not Decline.objects.exists()
