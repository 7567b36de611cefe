"""Builds service requests from user input, resolving engine names such as NAME@REF to IDs.

Resolving a commit that is not registered yet registers it, which needs the maintainer role.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, TypeVar

from arena.services.roles import Role
from matches.experiments.requests import ExperimentRequest
from matches.experiments.strength_requests import CompareRequest
from matches.models import Match, Run, SpeedTest
from matches.services.runs import benches, removal
from registry.errors import ArenaError, ForbiddenError
from registry.inputs.fields import declared
from registry.services import engines, sources
from registry.services.audit import Actor
from registry.services.pools import Anchor

Request = TypeVar("Request")


def request_from(
    cls: type[Request], values: Mapping[str, Any], role: Role, actor: Actor
) -> Request:
    """Build the request dataclass `cls` from `values`, with engine names resolved to IDs.

    Keys that `cls` does not declare are ignored. A new commit is registered in the name of `actor`.
    Raise ForbiddenError if `role` is too low for that, or for one of the values.
    """
    fields = declared(cls)
    typed = {name: values[name] for name in fields if name in values}
    require_role(cls, typed, role)
    named = {
        name: value for name, value in typed.items() if value and fields[name].names == "engine"
    }
    typed |= resolved(named, role, actor)
    for name, value in typed.items():
        if value and fields[name].names == "known engine":
            typed[name] = sources.recall(value)
    return with_names(cls(**typed), named, role, actor)


def with_names(request: Request, typed: Mapping[str, Any], role: Role, actor: Actor) -> Request:
    """Return an experiment's `request` with the engine names as they were `typed` added to it.

    A comparison without a base also gets the main branch of the new engine's source, whose commit
    may be registered for that. Raise InvalidError if there is no such branch. Other requests are
    returned unchanged.
    """
    found: Any = request
    if isinstance(found, CompareRequest) and not found.base:
        typed = {**typed, "base": sources.usual_base(found.new)}
        found = replace(found, **resolved({"base": typed["base"]}, role, actor))
    if isinstance(found, ExperimentRequest):
        found = replace(found, typed=typed)
    return found  # type: ignore[no-any-return]


def require_role(cls: type, values: Mapping[str, Any], role: Role) -> None:
    """Raise ForbiddenError if `values` sets a maintainers' field of `cls` and `role` is lower."""
    for name, field in declared(cls).items():
        if field.maintainer and values.get(name) and role < Role.MAINTAINER:
            raise ForbiddenError(
                "Setting an engine's options, files or bench needs the maintainer role, and "
                f"yours is {role}."
            )


def resolved(named: Mapping[str, Any], role: Role, actor: Actor) -> dict[str, Any]:
    """Return `named` with each engine name replaced by its ID.

    Each value is a name or a list of names. A new commit is registered if `role` allows that, and
    otherwise raises ForbiddenError.
    """
    listed = {key: [v] if isinstance(v, str) else list(v) for key, v in named.items()}
    names = (name for names in listed.values() for name in names)
    ids = sources.resolve(names, may_register=role >= Role.MAINTAINER, actor=actor)
    return {
        key: ids[value] if isinstance(value, str) else [ids[name] for name in value]
        for key, value in named.items()
    }


def with_ids(anchors: Sequence[Anchor], role: Role, actor: Actor) -> list[Anchor]:
    """Return the (engine name, rating) pairs in `anchors` with each name resolved to an ID.

    A new commit is registered if `role` allows that, and otherwise raises ForbiddenError.
    """
    ids = resolved({name: name for name, _ in anchors}, role, actor)
    return [(ids[name], rating) for name, rating in anchors]


@contextmanager
def undone_if_refused(actor: Actor) -> Iterator[None]:
    """Remove the engines that the block registered, if it raises ArenaError or SystemExit.

    An engine stays if a match, a speed test or a self-play run uses it already. The expected bench
    counts that the block changed are restored too, unless a game has been scheduled for their build
    since.
    """
    new: list[str] = []
    token = engines.newly_registered.set(new)
    try:
        with benches.undone_if_refused():
            yield
    except (ArenaError, SystemExit):
        for engine_id in reversed(new):
            uses = (
                Match.objects.involving(engine_id),
                SpeedTest.objects.involving(engine_id),
                Run.objects.filter(kind=Run.Kind.SELFPLAY, focus=engine_id),
            )
            if not any(rows.exists() for rows in uses):
                with suppress(ArenaError):
                    removal.remove(engine_id, reason="its request was refused", actor=actor)
        raise
    finally:
        engines.newly_registered.reset(token)
