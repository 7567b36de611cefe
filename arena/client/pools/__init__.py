"""All that a script can do within one pool."""

from .engines import PoolEngines
from .runs import PoolRuns


class Pool(PoolEngines, PoolRuns):
    """A method that starts games takes playing conditions as keywords, and returns at once."""
