"""The buttons that lead to actions, for a user who may take them."""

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
    action: Kind
    url: str


def on_row(request: HttpRequest, row: models.Model, kinds: Iterable[Kind]) -> list[Button]:
    offered = (kind for kind in kinds if kind.allowed(request) and kind(request).offered(row))
    return [Button(kind, links.action(row, kind.name)) for kind in offered]


def and_back(request: HttpRequest, row: models.Model, *kinds: Kind) -> list[Button]:
    """For another page than the row's, to which they return. The caller knows that they apply."""
    return [
        Button(kind, links.with_query(links.action(row, kind.name), next=request.path))
        for kind in kinds
        if kind.allowed(request)
    ]


def new(request: HttpRequest, listed: str, *kinds: Kind, pool: Pool | None = None) -> list[Button]:
    """For actions above the list of `listed`. They start on this pool, or on the page's."""
    found = []
    for action in (kind(request) for kind in kinds if kind.allowed(request)):
        if pool:
            action.pool = pool
        if action.offered(None):
            origin = {"pool": action.pool.name} if action.pool else {}
            address = links.with_query(links.new(listed, action.name), **origin)
            found.append(Button(type(action), address))
    return found
