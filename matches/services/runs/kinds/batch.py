"""The kind of run that plays one batch, which `schedule` made and `resume` handed to workers."""

from matches.models import Run
from matches.services.runs.kinds import PoolState, RunKind


class OneBatch(RunKind):
    """A run that pairs no games itself, and finishes when its only batch is closed."""

    def is_due(self, pool: PoolState) -> bool:
        return self.run.status in Run.UNFINISHED and not pool.batches_of(self.run)

    def step(self, pool: PoolState) -> bool:
        if self.is_due(pool):
            self.finish()
        return True


KIND = OneBatch
