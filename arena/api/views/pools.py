"""The routes for pools, their rating lists, their leaderboards and their crosstables."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from arena.api.idempotency import KEY
from arena.api.serializers import pools as serializers
from arena.api.serializers.base import OutputSerializer
from arena.api.serializers.imports import AliasChangeSerializer, AliasesSerializer
from arena.api.serializers.pools import NewPoolSerializer, PoolSerializer
from arena.api.views.base import ArenaViewSet
from arena.services import engine_names
from matches.selectors import standings
from matches.selectors.list_view import View
from matches.services.ledger.lists import DECIDING
from matches.transfer import aliases
from registry.errors import InvalidError
from registry.inputs.fields import declared
from registry.models import Pool
from registry.services import pools, sources


class PoolViewSet(ListModelMixin, RetrieveModelMixin, ArenaViewSet):
    queryset = Pool.objects.all()
    serializer_class = PoolSerializer
    lookup_field, lookup_value_converter = "name", "str"

    def get_object(self) -> Pool:
        return pools.resolve(self.kwargs["name"])

    def _settings(self, data: dict[str, Any]) -> pools.Settings:
        """Return the pool settings in a validated body, with engine names resolved to IDs.

        This modifies `data`.
        """
        if {"anchor", "anchors"} <= data.keys():
            raise InvalidError("Give `anchor` or `anchors`, not both.")
        if (anchor := data.pop("anchor", None)) is not None:
            data["anchors"] = {anchor: None} if anchor else {}
        if data.pop("reset_conditions", False):
            data["replace_conditions"] = True
        if "anchors" in data:
            named = list(data["anchors"].items())
            data["anchors"] = engine_names.with_ids(named, self.write_role, self.actor)
        return pools.Settings(**self.with_ids(data, "champion"))

    @extend_schema("create_pool", [KEY], NewPoolSerializer)
    def create(self, request: Request) -> Response:
        data = self.body(NewPoolSerializer)
        settings = dict(data)
        create = partial(pools.create, settings.pop("name"), self._settings(settings))
        return self.create_idempotently(data, create, PoolSerializer)

    @extend_schema("update_pool", request=serializers.PoolUpdateSerializer)
    def partial_update(self, request: Request, name: str) -> Response:
        settings = self._settings(self.body(serializers.PoolUpdateSerializer))
        return Response(PoolSerializer(pools.update(name, settings, actor=self.actor)).data)

    @extend_schema("champion_history", responses=serializers.ReignSerializer(many=True))
    @action(detail=True)
    def champions(self, request: Request, name: str) -> Response:
        """List the pool's champions, oldest first."""
        return self.page(self.get_object().reigns.all(), serializers.ReignSerializer)

    @extend_schema("read_aliases", responses=AliasesSerializer)
    @action(detail=True)
    def aliases(self, request: Request, name: str) -> Response:
        """Return the pool's aliases, which map a player's name in PGN to the name it counts as."""
        return Response({"aliases": aliases.remembered(self.get_object())})

    @extend_schema("change_aliases", request=AliasChangeSerializer, responses=AliasesSerializer)
    @aliases.mapping.patch
    def change_aliases(self, request: Request, name: str) -> Response:
        """Add or forget aliases for later imports. Games already imported keep their players."""
        data, pool = self.body(AliasChangeSerializer), self.get_object()
        added = list(data.get("aliases", {}).items())
        aliases.change(pool, added, data.get("forget", ()), actor=self.actor)
        return Response({"aliases": aliases.remembered(pool)})


def take_conditions(query: dict[str, Any]) -> dict[str, Any]:
    """Remove the conditions that select a rating list from `query`, and return them."""
    return {name: query.pop(name) for name in (*DECIDING, "board") if name in query}


def _answer(output: type[OutputSerializer], rows: Sequence[Any], format: str) -> HttpResponse:
    """Return a response with `rows` serialized by `output`, as CSV or as JSON."""
    if format == "csv":
        return HttpResponse(output.as_csv(rows), content_type="text/csv; charset=utf-8")
    return Response(output(rows, many=True).data)


class RatingListViewSet(ArenaViewSet):
    serializer_class = serializers.RatingListSerializer
    pagination_class, filter_backends = None, ()

    @extend_schema("rating_lists", [serializers.PoolQuerySerializer])
    def list(self, request: Request) -> Response:
        """List the pool's rating lists: its own first, and then the others from the largest."""
        pool = pools.resolve(self.query(serializers.PoolQuerySerializer).get("pool"))
        return Response(self.get_serializer(standings.rating_lists(pool), many=True).data)


class LeaderboardViewSet(ArenaViewSet):
    serializer_class = serializers.StandingSerializer
    pagination_class, filter_backends = None, ()

    @extend_schema("leaderboard", [serializers.LeaderboardQuerySerializer])
    def list(self, request: Request) -> HttpResponse:
        """Return the leaderboard of the rating list with the given conditions.

        Without conditions, use the pool's own list, or its largest if its own has no games. Rows
        that are `updating` lack the latest games in their fitted figures. Give `wait` to avoid
        that.
        """
        query = self.query(serializers.LeaderboardQuerySerializer)
        pool, conditions = pools.resolve(query.pop("pool", None)), take_conditions(query)
        format = query.pop("format")
        standings.allow_stale_fit.set(not query.pop("wait", False))
        view = View(**{name: query.pop(name) for name in declared(View) if name in query})
        board = standings.leaderboard(pool, conditions, **query, view=view)
        return _answer(self.serializer_class, board.rows, format)


class CrosstableViewSet(ArenaViewSet):
    serializer_class = serializers.HeadToHeadSerializer
    pagination_class, filter_backends = None, ()

    @extend_schema("crosstable", [serializers.CrosstableQuerySerializer])
    def list(self, request: Request) -> HttpResponse:
        """Return the head-to-head results in the rating list with the given conditions.

        Without conditions, use the pool's own list, or its largest if its own has no games. The
        games are those of the fit, or with `unrated` those of unrated runs and tests.
        """
        query = self.query(serializers.CrosstableQuerySerializer)
        if "engine" in query:
            query["engine"] = sources.recall(query["engine"])
        pool = pools.resolve(query.pop("pool", None), query.get("engine"))
        conditions, format = take_conditions(query), query.pop("format")
        records = standings.crosstable(pool, conditions, **query).records
        return _answer(self.serializer_class, records, format)
