"""The client's `Pool`, which is put together from the mixins in this package."""

from .engines import PoolEngines
from .runs import PoolRuns


class Pool(PoolEngines, PoolRuns):
    """A pool: engines that play one game against each other. Get one from `Arena.pool`.

    A method that starts games returns at once with a `Run`, on which you can call `wait`. Such a
    method takes playing `Conditions` as keywords, such as `nodes=1000`, which default to the
    pool's. It also takes a `note` and a `priority`. Higher priorities are played first.

    Wherever a method takes an engine, give an `Engine` or an engine's ID.
    """
