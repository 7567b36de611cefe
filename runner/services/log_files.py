"""Write a game's log and metrics to files, for 5D chess and for runs that name a log folder."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from django.conf import settings

from matches.models import GameRecord, Run
from runner.games import rules
from runner.games.rules.base import Rules

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunFolder:
    """The folder for one run's log files, with a subfolder for each match."""

    path: Path
    names: type[Rules]
    """The game's rules, which define the names of the two files."""
    is_private: bool
    """Whether the folder is in the arena's home, where only its owner may read it."""

    @classmethod
    def of(cls, run: Run) -> Self | None:
        """Return the folder of `run`, or None if the run writes no files."""
        names = rules.of(run.pool.game) or Rules
        if not run.logs_dir and not names.ALWAYS_WRITES_FILES:
            return None
        logs = Path(run.logs_dir or Path(settings.ARENA_HOME, "logs"))
        return cls(logs / f"{run.created_at:%Y%m%d-%H%M%S}-run-{run.pk}", names, not run.logs_dir)

    def paths(self, match_id: int) -> dict[str, Any]:
        """Return the paths of a match's log and metrics, keyed by their fields in a report."""
        folder = self.path / f"match-{match_id:06}"
        return {
            "output_log": str(folder / self.names.LOG_FILE),
            "metrics_csv": str(folder / self.names.METRICS_FILE),
        }

    def write(self, record: GameRecord) -> None:
        """Write the log and metrics of `record` to the paths that it names.

        If that fails, log a warning and clear the paths in the stored record.
        """
        try:
            if self.is_private:
                for private in (self.path.parent, self.path):
                    private.mkdir(mode=0o700, exist_ok=True)
            Path(record.output_log).parent.mkdir(parents=True, exist_ok=True)
            Path(record.output_log).write_bytes(record.log.encode())
            Path(record.metrics_csv).write_bytes(record.metrics.encode())
        except OSError as error:
            log.warning(
                "The log of match %s is kept in the database only: %s", record.match_id, error
            )
            GameRecord.objects.filter(pk=record.pk).update(output_log="", metrics_csv="")
