"""The experiments: classes that ask for pairs of games and learn from their results.

They know nothing of Django. A module in this package is found by itself: its experiments by their
`METHOD`, and its requests by their `KIND`. So a module that needs a slow library imports it late.
"""

import pkgutil
from functools import cache
from importlib import import_module
from typing import Any

from .base import Experiment
from .requests import ExperimentRequest


def methods() -> dict[str, type[Experiment]]:
    """Return each experiment's class by the name under which a stage stores it."""
    return _classes_with("METHOD")


def requests() -> dict[str, type[ExperimentRequest]]:
    """Return each request's class by the kind of run that it starts."""
    return _classes_with("KIND")


@cache
def _classes_with(attribute: str) -> dict[str, Any]:
    modules = (import_module(f"{__name__}.{one.name}") for one in pkgutil.iter_modules(__path__))
    return {
        vars(found)[attribute]: found
        for module in modules
        for found in vars(module).values()
        if isinstance(found, type) and attribute in vars(found)
    }
