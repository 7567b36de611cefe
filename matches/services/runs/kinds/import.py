"""The kind of run that holds the games of an imported file."""

from matches.services.runs.kinds import RunKind, RunSummary


class ImportRun(RunKind):
    """A run that is finished from the start. Aborting it undoes the import."""

    def summary(self) -> RunSummary:
        return RunSummary(f"Import of {self.run.description}", "imported")


KIND = ImportRun
