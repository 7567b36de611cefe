"""The routes by which an outside controller claims, renews, releases and reports matches."""

from datetime import timedelta

from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from arena.api import access, idempotency
from arena.api.idempotency import KEY
from arena.api.serializers import controller as serializers
from arena.api.serializers.controller import ClaimSerializer, LeaseSerializer
from arena.api.serializers.matches import MatchSerializer
from arena.api.views.base import ArenaViewSet, validated
from arena.services.roles import Role
from matches.models import Batch, Match, Run
from matches.services.ledger import results
from matches.services.queue import claiming, leases
from matches.services.runs import expiry, playing, progress
from registry.formats.source import MAX_RECORD_BYTES
from registry.inputs.text import require_line
from registry.services import pools
from runner.services import controllers, health


class ControllerViewSet(ArenaViewSet):
    queryset = Match.objects.all()
    serializer_class = MatchSerializer
    write_role = Role.CONTROLLER

    @extend_schema(
        "claim", [KEY], serializers.ClaimantSerializer, {200: ClaimSerializer, 204: None}
    )
    @action(["post"], detail=False)
    def claim(self, request: Request) -> Response:
        """Lease the next match to the caller, who must renew the lease until the result is sent.

        If `lease_seconds` pass without a heartbeat, the match can be given to someone else. 204
        means that there is nothing to play now, or that this controller is drained.
        """
        data = self.body(serializers.ClaimantSerializer)
        name = require_line(data["worker"], "The worker's name", 200)
        key = idempotency.key_of(request, data)

        def named(key: str) -> bool:
            return data.get(key) is not None

        def record_key(match: Match) -> None:
            if key:
                key.record(body=ClaimSerializer(match).data)

        def take() -> Match | None:
            claimant = claiming.Claimant(
                name,
                controller=True,
                pools=(pools.resolve(data["pool"]).name,) if data.get("pool") else (),
                batch=Batch.objects.numbered(data["batch"]).pk if named("batch") else None,
                run=Run.objects.numbered(data["run"]).pk if named("run") else None,
                lease=timedelta(seconds=data["lease_seconds"]),
            )
            if controllers.row_for(name, self.actor.name).draining:
                return None
            # If no worker is running, only the controllers' calls expire leases and advance runs.
            expiry.expire()
            if not (matches := playing.claim(claimant, record_key)):
                progress.advance_all()
                matches = playing.claim(claimant, record_key)
            return matches[0] if matches else None

        body = idempotency.answer(key, take, ClaimSerializer)
        controllers.note_call(name)
        return Response(body, status=200 if body else 204)

    @extend_schema("heartbeat", request=LeaseSerializer)
    @action(["post"], detail=True)
    def heartbeat(self, request: Request, id: int) -> Response:
        """Renew the lease on a match.

        409 means that you must stop playing, because the match was aborted or given to someone
        else.
        """
        leases.renew(id, self.body(LeaseSerializer)["lease"])
        match = self.get_object()
        controllers.note_call(match.worker)
        return Response(MatchSerializer(match).data)

    @extend_schema("release", request=LeaseSerializer)
    @action(["post"], detail=True)
    def release(self, request: Request, id: int) -> Response:
        """Give up the lease on a match without a result, so that it can be claimed again."""
        lease, holder = self.body(LeaseSerializer)["lease"], self.get_object().worker
        leases.release(id, lease)
        controllers.note_call(holder)
        return Response(MatchSerializer(self.get_object()).data)

    @extend_schema("report", request=serializers.ReportSerializer)
    @action(["post"], detail=True, max_body=3 * MAX_RECORD_BYTES)
    def report(self, request: Request, id: int) -> Response:
        """Report the result of a match.

        A batch's last result finalizes it, unless it is held open or `auto_finalize` is false.

        Repeating the same report also gives 200. 409 means that the match has a different result,
        or that the lease was lost.
        """
        # A report can be large, so the sender's permission is checked before the report is
        # validated.
        body, match = self.unchecked_body(), self.get_object()
        if "lease" not in body or body.get("auto_finalize") is False:
            access.require(request, Role.OPERATOR, "Reporting with no lease, or holding a batch,")
        if "lease" in body:
            leases.require_own(match, validated(LeaseSerializer, {"lease": body["lease"]})["lease"])
        data = validated(serializers.ReportSerializer, body)
        lease, auto_finalize = data.pop("lease", None), data.pop("auto_finalize")
        report, actor = results.Report(**data), self.actor if lease is None else None
        playing.report(id, report, lease=lease, auto_finalize=auto_finalize, actor=actor)
        if lease:
            controllers.note_call(match.worker)
            if report.is_faulty:
                health.check(match.worker)
        return Response(MatchSerializer(self.get_object()).data)
