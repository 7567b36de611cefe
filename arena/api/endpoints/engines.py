from dataclasses import replace
from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers

from arena import shapes
from arena.api import filters
from arena.api.fields import Body, Flag, Integer, Number, Reason, Text, text
from arena.api.routing import Call, endpoint
from arena.roles import Role
from matches.models import RatingChange
from matches.services.ledger import freezing, removal
from matches.services.runs import aborting
from matches.services.runs.effects import Effects
from registry.models import Engine
from registry.services import engines, file_changes
from registry.services.specs import EngineSpec
from registry.services.store import StoredFile

MAKES: dict[str, Any] = {"returns": shapes.engine, "status": 201, "idempotent": True, "slow": True}


class Stored(Body):
    name = Text(help_text="The NAME of its {artifact:NAME}.")
    sha256 = serializers.RegexField(r"^[0-9a-f]{64}\Z", help_text="As `artifacts/` gave it.")


class Options(serializers.ListField):
    """[name, value] pairs in order. An object of names and values is taken too."""

    child = serializers.ListField(child=text(), min_length=2, max_length=2)

    def to_internal_value(self, data: Any) -> Any:
        return super().to_internal_value(
            [*map(list, data.items())] if isinstance(data, dict) else data
        )


class NewId(Body):
    id = Text(trim_whitespace=False)


class EngineFields(NewId):
    command = Text(required=False)
    name = text()
    pool = text()
    rating = Number(required=False)
    options = Options(required=False, max_length=1000)
    workdir = text(help_text="A full path on the workers. By default a scratch directory.")
    artifacts = serializers.ListField(
        child=Text(), required=False, max_length=1000, help_text="Paths on the site's host."
    )
    stored = serializers.ListField(child=Stored(), required=False, max_length=1000)
    store = Flag(
        required=False,
        help_text="Copy `artifacts`, or else the files that it names, into the store.",
    )
    untracked = serializers.ListField(
        child=Text(), required=False, max_length=1000, help_text="Named files that may change."
    )
    training = Flag(required=False)
    stateful = Flag(required=False)
    max_parallel = Integer(required=False)
    enabled = Flag(required=False)


class Registration(EngineFields):
    command = Text()


class Cloning(EngineFields):
    inherit_rating = Flag(required=False)


class EngineUpdate(Body):
    name = text()
    enabled = Flag(required=False)
    max_parallel = Integer(required=False)


class Acceptance(Body):
    reason = text(required=True)


class Untracking(Reason):
    paths = serializers.ListField(child=Text(), min_length=1, max_length=1000)


class Disabling(Reason):
    abort_open = Flag(required=False)


class EngineAbort(Reason):
    batch = Integer(required=False, source="batch_id")
    all_open = Flag(required=False)


def _spec(data: dict[str, Any]) -> EngineSpec:
    stored = [StoredFile(**file) for file in data.get("stored", ())]
    return replace(EngineSpec(**data), stored=stored)


@endpoint("GET", "engines/", returns=shapes.engine, filters=filters.Engines)
def list_engines(_call: Call) -> QuerySet[Engine]:
    return Engine.objects.select_related("pool").prefetch_related("artifacts")


@endpoint("POST", "engines/", Role.MAINTAINER, Registration, **MAKES)
def register_engine(call: Call) -> Engine:
    return engines.register(_spec(call.data), actor=call.actor)


@endpoint("GET", "engines/<path:id>/", returns=shapes.engine)
def read_engine(_call: Call, id: str) -> Engine:
    return Engine.objects.named(id)


@endpoint("PATCH", "engines/<path:id>/", Role.OPERATOR, EngineUpdate, shapes.engine)
def update_engine(call: Call, id: str) -> Engine:
    return engines.update(id, **call.data, actor=call.actor)


@endpoint(
    "GET", "engines/<path:id>/ratings/", returns=shapes.rating_change, filters=filters.Unfiltered
)
def rating_history(_call: Call, id: str) -> QuerySet[RatingChange]:
    """Its Elo changes, oldest first."""
    return Engine.objects.named(id).rating_changes.all()


@endpoint("POST", "engines/<path:id>/clone/", Role.MAINTAINER, Cloning, **MAKES)
def clone_engine(call: Call, id: str) -> Engine:
    """A new version. What the body leaves out comes from this engine."""
    data = dict(call.data)
    inherit = data.pop("inherit_rating", False)
    return engines.clone(id, _spec(data), inherit_rating=inherit, actor=call.actor)


@endpoint("POST", "engines/<path:id>/freeze/", Role.MAINTAINER, NewId, **MAKES)
def freeze_engine(call: Call, id: str) -> Engine:
    """A fixed version of a training engine whose files are on the site's host."""
    return freezing.freeze(id, call.data["id"], actor=call.actor)


@endpoint("POST", "engines/<path:id>/enable/", Role.OPERATOR, Reason, shapes.engine)
def enable_engine(call: Call, id: str) -> Engine:
    return engines.update(id, enabled=True, **call.data, actor=call.actor)


@endpoint("POST", "engines/<path:id>/disable/", Role.OPERATOR, Disabling, shapes.engine)
def disable_engine(call: Call, id: str) -> Engine:
    """Its open matches stay playable, unless `abort_open` is true."""
    aborting.disable(id, **call.data, actor=call.actor)
    return Engine.objects.named(id)


@endpoint("POST", "engines/<path:id>/abort/", Role.OPERATOR, EngineAbort, shapes.aborted)
def abort_engine(call: Call, id: str) -> Effects:
    """Abort its matches in open batches."""
    return aborting.abort_engine(id, **call.data, actor=call.actor)


@endpoint("DELETE", "engines/<path:id>/", Role.MAINTAINER)
def remove_engine(call: Call, id: str) -> None:
    """Only one that has no valid game. Its void and unplayed matches go with it."""
    removal.remove(id, actor=call.actor)


@endpoint("POST", "engines/<path:id>/accept-changes/", Role.MAINTAINER, Acceptance, shapes.engine)
def accept_changes(call: Call, id: str) -> Engine:
    """Its files have changed, and it plays the same."""
    return file_changes.accept(id, **call.data, actor=call.actor)


@endpoint("POST", "engines/<path:id>/untrack/", Role.MAINTAINER, Untracking, shapes.engine)
def untrack_files(call: Call, id: str) -> Engine:
    """Let files that it names change, such as a log."""
    return file_changes.untrack(id, **call.data, actor=call.actor)
