"""The kind of run that is a speed test, which compares two engines' benches and plays no games."""

from statistics import median

from matches.models import Run
from matches.rating.speedup import MIN_ROUNDS
from matches.services.runs.kinds import RunKind, RunSummary


class SpeedRun(RunKind):
    """Describes a speed test. It takes no steps: `speed_tests` stores the rounds and ends it."""

    keeps_score = True

    def waiting_for(self) -> str:
        if self.run.owner or self.run.speed_test.lease:
            return ""
        return "Waiting for a worker that has no other speed test, and no more urgent games."

    def summary(self) -> RunSummary:
        test = self.run.speed_test
        found = test.estimate
        return RunSummary(
            str(test),
            order=f"benches to an error of {test.error:g}%",
            score=str(found) if found else self._wait_in_words(),
            counted=len(test.rounds),
            report=self._report() if self.run.status == Run.Status.FINISHED else [],
            outcome="unreachable" if test.unreachable else "",
        )

    def _wait_in_words(self) -> str:
        """Return how many rounds remain until the first estimate, or "" before the first round."""
        rounds = len(self.run.speed_test.rounds)
        return (
            f"{MIN_ROUNDS - rounds} more until the first estimate"
            if 0 < rounds < MIN_ROUNDS
            else ""
        )

    def _report(self) -> list[str]:
        test = self.run.speed_test
        if not (found := test.estimate):
            return [f"{test} is not known. That takes {MIN_ROUNDS} rounds with measured speeds."]
        new, base = (median(speeds) for speeds in zip(*test.rounds, strict=True))
        verdict = f"{test.new_id} is {test.verdict}" if found.differs else "No difference is found"
        return [
            f"{test}: {found}. {verdict}.",
            f"{test.progress} on {test.worker}, at a median of {new:,.0f} against {base:,.0f} "
            "nodes a second.",
            self._nodes_in_words(),
        ]

    def _nodes_in_words(self) -> str:
        """Return a sentence on whether the two benches search the same number of nodes."""
        test = self.run.speed_test
        if test.same_nodes is None:
            return "A bench prints no steady count of nodes, so more than speed may have changed."
        if test.same_nodes:
            return f"Both benches count {test.new_nodes:,} nodes."
        return (
            f"The benches count {test.new_nodes:,} and {test.base_nodes:,} nodes, so speed is not "
            "all that has changed. Only games can tell which engine is stronger."
        )


KIND = SpeedRun
