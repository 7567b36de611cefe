"""The routes for batches, runs and suggested pairings."""

from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from arena.api import filters
from arena.api.idempotency import KEY
from arena.api.serializers import runs as serializers
from arena.api.serializers.base import AbortedSerializer, ReasonSerializer
from arena.api.serializers.matches import PairingSerializer
from arena.api.serializers.runs import RunSerializer, ScheduledSerializer
from arena.api.views.base import ArenaViewSet
from arena.services.roles import Role
from matches.models import Batch, Run
from matches.selectors.games import score_of
from matches.services.ledger.matchmaking import GamesRequest
from matches.services.runs import aborting, batch_actions, lifecycle, resuming, scheduling, stopping
from matches.services.runs.lifecycle import RunOwner
from registry.services import sources
from registry.services.audit import Actor
from runner.services import starting, workers


class SuggestionViewSet(ArenaViewSet):
    serializer_class = PairingSerializer
    pagination_class, filter_backends = None, ()

    @extend_schema("suggest", [serializers.SuggestionQuerySerializer])
    def list(self, request: Request) -> Response:
        """Return the pairings that scheduling would make now. Nothing is stored."""
        query = self.query(serializers.SuggestionQuerySerializer)
        if "engine" in query:
            query["engine"] = sources.recall(query["engine"])
        plan = scheduling.suggest(GamesRequest(**query))
        return Response(PairingSerializer(plan.matches, many=True).data)


class BatchViewSet(ListModelMixin, RetrieveModelMixin, ArenaViewSet):
    queryset = Batch.objects.prefetch_related("pool").order_by("-id")
    serializer_class = serializers.BatchSerializer
    filterset_class = filters.BatchFilter
    write_role = Role.OPERATOR

    @extend_schema("schedule", [KEY], serializers.NewBatchSerializer, ScheduledSerializer)
    def create(self, request: Request) -> Response:
        """Schedule a batch for outside controllers. Workers ignore it until it is resumed."""
        data = self.body(serializers.NewBatchSerializer)

        def schedule(actor: Actor) -> scheduling.Plan:
            given, note = data.get("conditions", {}), data.get("note", "")
            games, hold = self.request_from(GamesRequest, data), data.get("hold", False)
            return starting.schedule(games, given, note=note, keep_open=hold, actor=actor)

        return self.create_idempotently(data, schedule, ScheduledSerializer)

    @extend_schema("hold_batch", request=serializers.HoldSerializer)
    @action(["post"], detail=True)
    def hold(self, request: Request, id: int) -> Response:
        """Keep the batch open after its last result, so that results can be corrected.

        `undo` releases the batch. If it has all its results, it is then finalized at once.
        """
        batch_actions.hold([id], **self.body(serializers.HoldSerializer), actor=self.actor)
        return self.retrieve(request)

    @extend_schema("finalize", request=None)
    @action(["post"], detail=True)
    def finalize(self, request: Request, id: int) -> Response:
        """Close a complete batch for good, and apply its Elo changes if it is rated.

        Complete batches that are queued behind it are finalized too.
        """
        batch_actions.finalize_batches([id], actor=self.actor)
        return self.retrieve(request)

    @extend_schema("abort_batch", request=ReasonSerializer, responses=AbortedSerializer)
    @action(["post"], detail=True)
    def abort(self, request: Request, id: int) -> Response:
        """Abort the batch and erase its results, so that its games change no rating.

        If it belongs to a run, that run and its later batches are aborted too. The run's earlier
        open batches lose their unfinished games, and keep their results until they are finalized.
        """
        effects = aborting.abort_batch(id, **self.body(ReasonSerializer), actor=self.actor)
        return Response(AbortedSerializer(effects).data)

    @extend_schema(
        "play_on_workers", request=serializers.HandOverSerializer, responses=RunSerializer
    )
    @action(["post"], detail=True)
    def resume(self, request: Request, id: int) -> Response:
        """Hand the batch to the standing workers, and return the run that plays it."""
        data = self.body(serializers.HandOverSerializer)
        given = data.pop("conditions", {})
        run = starting.hand_over(self.get_object(), given, **data, actor=self.actor)
        return Response(RunSerializer(run).data)


class RunViewSet(ListModelMixin, RetrieveModelMixin, ArenaViewSet):
    queryset = Run.objects.select_related("pool")
    serializer_class = RunSerializer
    filterset_class = filters.RunFilter
    write_role = Role.OPERATOR

    @extend_schema("start_run", [KEY], serializers.NewRunSerializer)
    def create(self, request: Request) -> Response:
        """Start a run, which standing workers and outside controllers play."""
        data = self.body(serializers.NewRunSerializer)

        def start(actor: Actor) -> Run:
            games, given = (
                self.request_from(lifecycle.WavesRequest, data),
                data.get("conditions", {}),
            )
            size, overlap = data.get("batch_size"), data.get("overlap")
            return starting.start_waves(games, given, batch_size=size, overlap=overlap, actor=actor)

        return self.create_idempotently(data, start, RunSerializer)

    @extend_schema("pause_run", request=ReasonSerializer)
    @action(["post"], detail=True)
    def pause(self, request: Request, id: int) -> Response:
        """Let the run's running games finish, and start no more until it is resumed.

        While a rated run has an open batch, the pool's other rated runs wait too. Stop it to let
        them go on.
        """
        run = lifecycle.pause(id, **self.body(ReasonSerializer), actor=self.actor)
        return Response(RunSerializer(run).data)

    @extend_schema("resume_run", request=serializers.ResumeSerializer)
    @action(["post"], detail=True)
    def resume(self, request: Request, id: int) -> Response:
        """Let a paused, interrupted or failed run continue.

        Resuming a manual run that is active hands it to the standing workers.

        409 means that it cannot continue. A failed run then keeps its `message`.
        """
        data = self.body(serializers.ResumeSerializer)
        run = resuming.resume(self.get_object(), {}, RunOwner(), **data, actor=self.actor)
        return Response(RunSerializer(run).data)

    @extend_schema("abort_run", request=ReasonSerializer, responses=AbortedSerializer)
    @action(["post"], detail=True)
    def abort(self, request: Request, id: int) -> Response:
        """End the run permanently, and discard the results of its open batches or present stage.

        Finalized batches, earlier stages and other games that are already final stay. Aborting an
        import deletes its games.
        """
        effects = aborting.abort_run(id, **self.body(ReasonSerializer), actor=self.actor)
        return Response(AbortedSerializer(effects).data)

    @extend_schema("stop_run", request=ReasonSerializer)
    @action(["post"], detail=True)
    def stop(self, request: Request, id: int) -> Response:
        """End the run now. Its results count, and its unfinished games are dropped."""
        stopping.stop(id, **self.body(ReasonSerializer), actor=self.actor)
        return self.retrieve(request)

    @extend_schema("extend_run", request=serializers.ExtendSerializer)
    @action(["post"], detail=True)
    def extend(self, request: Request, id: int) -> Response:
        """Allow more games for a tuning, or for a test or screen that ended without a verdict."""
        games = self.body(serializers.ExtendSerializer)["games"]
        stopping.extend(id, games, workers.standing_owner(self.get_object().pool), actor=self.actor)
        return self.retrieve(request)

    @extend_schema("prioritize_run", request=serializers.PrioritySerializer)
    @action(["post"], detail=True)
    def prioritize(self, request: Request, id: int) -> Response:
        lifecycle.prioritize(id, **self.body(serializers.PrioritySerializer), actor=self.actor)
        return self.retrieve(request)

    @extend_schema("run_score", responses=serializers.RunScoreSerializer)
    @action(detail=True, filterset_class=None)
    def score(self, request: Request, id: int) -> Response:
        """Return the standings and the crosstable of the run's own games."""
        return Response(serializers.RunScoreSerializer(score_of(self.get_object())).data)
