"""Finding out, once for each engine, whether it keeps to a node limit."""

from collections.abc import Iterable
from contextlib import suppress

from registry.conditions import Conditions
from registry.models import Engine
from registry.services import pins
from runner.games import catalog
from runner.games.table import Table
from runner.games.values import EngineError, MissingError
from runner.services import setups


def try_out(engines: Iterable[Engine], conditions: Conditions, table: Table) -> list[str]:
    """Try those that have not been. Returns how each one that fails does so.

    One that cannot start here stays untried, and its games will tell why.
    """
    problems = []
    for engine in engines:
        if engine.honours_nodes is not None:
            continue
        pins.use([engine])
        with suppress(EngineError, MissingError):
            player, deadlines = setups.player(engine), setups.deadlines(conditions)
            problem = catalog.node_limit_problem(player, table, deadlines)
            engine.honours_nodes = problem is None
            Engine.objects.filter(pk=engine.pk).update(honours_nodes=engine.honours_nodes)
            if problem:
                problems.append(f"{engine} {problem}.")
    return problems
