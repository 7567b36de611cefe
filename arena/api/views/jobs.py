"""The routes that remote workers call, through `runner.sources.http`.

A token can act only for the workers that signed on with it.
"""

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

# These calls lead to new games, so they are refused from a worker of another release. That worker's
# other calls are accepted if their arguments are still valid.
LEAD_TO_GAMES = ("sign-on", "heartbeat", "poll", "claim", "claim-speed")
UPGRADE = "Install the site's release on the worker's machine, and start it again."


class VersionMismatchError(ConflictError):
    """The worker runs a different release than the site."""

    code = "version_mismatch"


@dataclass(frozen=True)
class Body:
    """The JSON body of every call from a worker."""

    worker: wire.Name
    version: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class SignOn:
    """The arguments of the `sign-on` call."""

    host: wire.Name
    slots: Annotated[int, wire.among(range(1, workers.MAX_JOBS + 1))]
    pools: list[wire.Name]


@extend_schema(exclude=True)
class JobViewSet(ArenaViewSet):
    write_role = Role.CONTROLLER

    @action(["post"], detail=False, url_path="<slug:name>")
    def call(self, request: Request, name: str) -> Response:
        """Carry out the worker's call `name`, which is `sign-on` or a key of `dispatch.CALLS`."""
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
    """Return the arguments of the call `name`, checked against its function's annotations."""
    kinds = dict(wire.hints(dispatch.CALLS[name]))
    del kinds["config"], kinds["return"]
    return wire.decode_fields(kinds, data, required=kinds.keys())
