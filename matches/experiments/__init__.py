"""The experiments: classes that ask for pairs of games and learn from their results.

Nothing in this package uses Django. Its modules need no registration: all are imported and searched
for experiments (classes that set `METHOD`) and requests (classes that set `KIND`). A module that
needs a slow library, such as numpy, must therefore import it inside a function.
"""

import pkgutil
from functools import cache
from importlib import import_module
from typing import Any

from .base import Experiment
from .requests import ExperimentRequest


def methods() -> dict[str, type[Experiment]]:
    """Return the experiment classes by their `METHOD`, the name that a stage stores."""
    return _classes_with("METHOD")


def requests() -> dict[str, type[ExperimentRequest]]:
    """Return the request classes by their `KIND`, the kind of run that each starts."""
    return _classes_with("KIND")


@cache
def _classes_with(attribute: str) -> dict[str, Any]:
    """Return the classes of this package that set `attribute` themselves, keyed by its value."""
    modules = (import_module(f"{__name__}.{info.name}") for info in pkgutil.iter_modules(__path__))
    return {
        vars(member)[attribute]: member
        for module in modules
        for member in vars(module).values()
        if isinstance(member, type) and attribute in vars(member)
    }
