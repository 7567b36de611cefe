"""The site's end of `runner.sources.http`. A token acts only for the workers that it signed on."""

from dataclasses import asdict
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer

from arena.api.serializers import jobs as serializers
from arena.api.views.base import ArenaViewSet
from arena.services.roles import Role
from matches.models import Match
from matches.services.queue import leases
from matches.services.queue.ordering import Turn
from registry.formats.source import MAX_RECORD_BYTES
from registry.services import pools
from runner.games.errors import MissingError
from runner.job import Answer
from runner.services import dispatch, workers
from runner.services.workers import WorkerConfig

Call = tuple[WorkerConfig, dict[str, Any]]


@extend_schema(exclude=True)
class JobViewSet(ArenaViewSet):
    write_role = Role.CONTROLLER

    @action(["post"], detail=False, url_path="sign-on")
    def sign_on(self, request: Request) -> Response:
        data = self.body(serializers.SignOnSerializer)
        names = tuple(pools.resolve(name).name for name in data["pools"])
        whose = {"host": data["host"], "user": self.actor.name}
        workers.sign_on(WorkerConfig(data["worker"], data["slots"], pools=names, **whose))
        return Response({})

    @action(["post"], detail=False)
    def heartbeat(self, request: Request) -> Response:
        config, _ = self._call(serializers.VersionedSerializer)
        return Response({"resting": workers.heartbeat(config)})

    @action(["post"], detail=False, url_path="sign-off")
    def sign_off(self, request: Request) -> Response:
        config, _ = self._call(serializers.WorkerCallSerializer)
        workers.sign_off(config)
        return Response({})

    @action(["post"], detail=False)
    def poll(self, request: Request) -> Response:
        config, _ = self._call(serializers.VersionedSerializer)
        return Response({"has_work": dispatch.has_work(config)})

    @action(["post"], detail=False)
    def death(self, request: Request) -> Response:
        config, data = self._call(serializers.DeathSerializer)
        dispatch.note_death(config, data["pid"], data["cause"])
        return Response({})

    @action(["post"], detail=False)
    def greetings(self, request: Request) -> Response:
        config, _ = self._call(serializers.VersionedSerializer)
        return Response(list(map(asdict, dispatch.greetings(config))))

    @action(["post"], detail=False)
    def answers(self, request: Request) -> Response:
        config, data = self._call(serializers.AnswersSerializer)
        dispatch.answer(config, data["run"], [Answer(**one) for one in data["answers"]])
        return Response({})

    @action(["post"], detail=False)
    def claim(self, request: Request) -> Response:
        config, data = self._call(serializers.ClaimSerializer)
        turn = Turn(**data["turn"])
        lease = dispatch.claim(config, data["token"], turn, again=True)
        return Response({"lease": lease and vars(lease), "turn": vars(turn)})

    @action(["post"], detail=False)
    def renew(self, request: Request) -> Response:
        _, data = self._with_lease(serializers.RenewalSerializer)
        leases.renew(data["match"], data["token"], data["position"])
        return Response({})

    @action(["post"], detail=False)
    def held(self, request: Request) -> Response:
        config, data = self._call(serializers.LeaseSerializer)
        match = dispatch.require_own(config, data["match"], data["token"])
        return Response({"held": match.status == Match.Status.RUNNING})

    @action(["post"], detail=False, max_body=3 * MAX_RECORD_BYTES)
    def report(self, request: Request) -> Response:
        config, data = self._call(serializers.ReportSerializer)
        lease = dispatch.lease_of(config, data["match"], data["token"])
        dispatch.report(config, lease, data["report"])
        return Response({})

    @action(["post"], detail=False)
    def release(self, request: Request) -> Response:
        _, data = self._with_lease(serializers.LeaseSerializer)
        leases.release(data["match"], data["token"])
        return Response({})

    @action(["post"], detail=False)
    def fail(self, request: Request) -> Response:
        config, data = self._with_lease(serializers.FailureSerializer)
        dispatch.fail(config, data["match"], data["token"], data["cause"])
        return Response({})

    @action(["post"], detail=False, max_body=3 * MAX_RECORD_BYTES)
    def decline(self, request: Request) -> Response:
        config, data = self._call(serializers.DeclineSerializer)
        lease = dispatch.lease_of(config, data["match"], data["token"])
        told = dispatch.decline(config, lease, data["cause"], data["side"], data["build_log"])
        return Response({"told": told})

    @action(["post"], detail=False)
    def pin(self, request: Request) -> Response:
        config, data = self._call(serializers.PinSerializer)
        try:
            files = dispatch.pin(config, data["engine"], data["files"], anew=data["anew"])
        except MissingError as error:
            return Response({"differs": str(error)})
        return Response({"files": files})

    @action(["post"], detail=False, url_path="node-limit")
    def node_limit(self, request: Request) -> Response:
        config, data = self._call(serializers.NodeLimitSerializer)
        dispatch.note_node_limit(config, data["engine"], honoured=data["honoured"])
        return Response({})

    @action(["post"], detail=False)
    def bench(self, request: Request) -> Response:
        config, data = self._call(serializers.BenchSerializer)
        nodes, origin = dispatch.agree_on_bench(config, data["engine"], data["nodes"])
        return Response({"nodes": nodes, "origin": origin})

    def _call(self, serializer: type[Serializer[Any]]) -> Call:
        data = self.body(serializer)
        return workers.config_of(data["worker"], self.actor.name), data

    def _with_lease(self, serializer: type[Serializer[Any]]) -> Call:
        config, data = self._call(serializer)
        dispatch.require_own(config, data["match"], data["token"])
        return config, data
