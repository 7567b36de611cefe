"""The games of an imported file. The run is finished from the start, and aborting it undoes it."""

from matches.services.runs.kinds import RunKind, RunSummary


class ImportRun(RunKind):
    def summary(self) -> RunSummary:
        return RunSummary(f"Import of {self.run.description}", "imported")


KIND = ImportRun
