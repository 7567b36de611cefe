"""The site's end of `runner.sources.http`. A token acts only for the workers that it signed on."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from arena.api.views.base import ArenaViewSet
from arena.services.roles import Role
from registry.errors import ConflictError, NotFoundError
from registry.formats.source import MAX_RECORD_BYTES
from registry.services import pools
from runner import wire
from runner.services import dispatch, workers
from runner.sources import http

# A worker of another release gets no games. Its other calls are taken if they still fit.
LEAD_TO_GAMES = ("sign-on", "heartbeat", "poll", "claim", "claim-speed")
UPGRADE = "Install the site's release on the worker's machine, and start it again."


class VersionMismatchError(ConflictError):
    code = "version_mismatch"


@dataclass(frozen=True)
class Body:
    worker: wire.Name
    version: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class SignOn:
    host: wire.Name
    slots: Annotated[int, wire.among(range(1, workers.MAX_JOBS + 1))]
    pools: list[wire.Name]


@extend_schema(exclude=True)
class JobViewSet(ArenaViewSet):
    write_role = Role.CONTROLLER

    @action(["post"], detail=False, url_path="<slug:name>")
    def call(self, request: Request, name: str) -> Response:
        if name in dispatch.REPORTS:
            self.max_body = 3 * MAX_RECORD_BYTES
        data, ours = self.unchecked_body(), http.version()
        if name in LEAD_TO_GAMES and (theirs := data.get("version")) != ours:
            cause = f"The worker is Engine Arena {theirs!s:.80}, and the site is {ours}."
            raise VersionMismatchError(f"{cause} {UPGRADE}")
        if name != "sign-on" and name not in dispatch.CALLS:
            raise NotFoundError(f"Engine Arena {ours} has no such call for workers. {UPGRADE}")
        body = wire.decode(Body, data)
        if name == "sign-on":
            self._sign_on(body.worker, wire.decode(SignOn, body.arguments))
            return Response({"reply": None})
        config = workers.config_of(body.worker, self.actor.name)
        reply = dispatch.CALLS[name](config, **_arguments(name, body.arguments))
        return Response({"reply": wire.encode(reply)})

    def _sign_on(self, name: str, about: SignOn) -> None:
        served = tuple(pools.resolve(pool).name for pool in about.pools)
        config = workers.WorkerConfig(name, about.slots, pools=served, host=about.host)
        workers.sign_on(replace(config, user=self.actor.name))


def _arguments(name: str, data: dict[str, Any]) -> dict[str, Any]:
    """Check a call's arguments against the annotations of its function."""
    kinds = dict(wire.hints(dispatch.CALLS[name]))
    del kinds["config"], kinds["return"]
    return wire.decode_fields(kinds, data, required=kinds.keys())
