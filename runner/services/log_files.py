"""A game's log and metrics as files, for 5D chess and for runs that name a folder for them."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from django.conf import settings

from matches.models import GameRecord, Run
from matches.services.ledger.results import Report
from runner.games import rules
from runner.games.rules.base import Rules

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunFolder:
    path: Path
    names: type[Rules]
    is_private: bool

    @classmethod
    def of(cls, run: Run) -> Self | None:
        """Return None for a run that writes no files."""
        names = rules.of(run.pool.game) or Rules
        if not run.logs_dir and not names.ALWAYS_WRITES_FILES:
            return None
        logs = Path(run.logs_dir or Path(settings.ARENA_HOME, "logs"))
        return cls(logs / f"{run.created_at:%Y%m%d-%H%M%S}-run-{run.pk}", names, not run.logs_dir)

    def paths(self, match_id: int) -> dict[str, Any]:
        """Return the fields of a report that name its files."""
        folder = self.path / f"match-{match_id:06}"
        return {
            "output_log": str(folder / self.names.LOG_FILE),
            "metrics_csv": str(folder / self.names.METRICS_FILE),
        }

    def write(self, match_id: int, report: Report) -> None:
        """Write the two files that the report names, or else take their names out of the record."""
        try:
            if self.is_private:
                for private in (self.path.parent, self.path):
                    private.mkdir(mode=0o700, exist_ok=True)
            Path(report.output_log).parent.mkdir(parents=True, exist_ok=True)
            Path(report.output_log).write_bytes(report.log.encode())
            metrics = report.sheet.csv() if report.sheet else ""
            Path(report.metrics_csv).write_bytes(metrics.encode())
        except OSError as error:
            log.warning("The log of match %s is kept in the database only: %s", match_id, error)
            GameRecord.objects.filter(match=match_id).update(output_log="", metrics_csv="")
