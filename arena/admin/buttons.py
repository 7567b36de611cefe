"""Build the buttons that lead to actions, leaving out those that the user's role forbids."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.db import models
from django.http import HttpRequest

from arena.admin import links
from arena.admin.actions.base import Action
from registry.models import Pool

Kind = type[Action[Any]]


@dataclass(frozen=True)
class Button:
    """An action class and the URL at which it is performed."""

    action: Kind
    url: str


def on_row(request: HttpRequest, row: models.Model, kinds: Iterable[Kind]) -> list[Button]:
    """Return a button for each action in `kinds` that applies to `row` and the user may use."""
    offered = (kind for kind in kinds if kind.allowed(request) and kind(request).offered(row))
    return [Button(kind, links.action(row, kind.name)) for kind in offered]


def with_return(request: HttpRequest, row: models.Model, *kinds: Kind) -> list[Button]:
    """Return buttons for actions on `row` that redirect back to the current page afterwards.

    Only the user's role is checked. The caller must know that the actions apply to `row`.
    """
    return [
        Button(kind, links.with_query(links.action(row, kind.name), next=request.path))
        for kind in kinds
        if kind.allowed(request)
    ]


def new(request: HttpRequest, listed: str, *kinds: Kind, pool: Pool | None = None) -> list[Button]:
    """Return buttons for the actions in `kinds` that need no row and are available to the user.

    `listed` names the model whose admin has these actions, such as "run". Their forms preselect
    `pool`, or else the pool that the current URL names.
    """
    found = []
    for action in (kind(request) for kind in kinds if kind.allowed(request)):
        if pool:
            action.pool = pool
        if action.offered(None):
            origin = {"pool": action.pool.name} if action.pool else {}
            address = links.with_query(links.new(listed, action.name), **origin)
            found.append(Button(type(action), address))
    return found
