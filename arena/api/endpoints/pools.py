from django.db.models import QuerySet
from rest_framework import serializers

from arena import shapes
from arena.api import fields, filters
from arena.api.fields import Body, Flag, Text, text
from arena.api.routing import Call, endpoint
from arena.roles import Role
from matches.services import standings
from registry.models import Game, Pool, Reign
from registry.services import pools


class PoolSettings(Body):
    game = serializers.ChoiceField(Game.values, required=False)
    controller = text()
    champion = text()
    anchor = text(help_text="Empty removes the anchor.")
    overlap = Flag(required=False)
    conditions = fields.PoolConditions(required=False)
    replace_conditions = Flag(required=False, help_text="Keep only the conditions given.")


class NewPool(PoolSettings):
    name = Text()


class InPool(Body):
    pool = text(help_text="By default the only pool with engines, else `default`.")


class LeaderboardQuery(InPool):
    include_training = serializers.BooleanField(required=False)
    sort = serializers.ChoiceField(standings.SORT_ORDERS, required=False)


class CrosstableQuery(InPool):
    unrated = serializers.BooleanField(required=False)
    engine = Text(required=False)


@endpoint("GET", "pools/", returns=shapes.pool, filters=filters.Unfiltered)
def list_pools(_call: Call) -> QuerySet[Pool]:
    return Pool.objects.all()


@endpoint("POST", "pools/", Role.MAINTAINER, NewPool, shapes.pool, status=201, idempotent=True)
def create_pool(call: Call) -> Pool:
    settings = dict(call.data)
    return pools.create(settings.pop("name"), pools.Settings(**settings), actor=call.actor)


@endpoint("GET", "pools/<str:name>/", returns=shapes.pool)
def read_pool(_call: Call, name: str) -> Pool:
    return pools.resolve(name)


@endpoint("PATCH", "pools/<str:name>/", Role.MAINTAINER, PoolSettings, shapes.pool)
def update_pool(call: Call, name: str) -> Pool:
    return pools.update(name, pools.Settings(**call.data), actor=call.actor)


@endpoint("GET", "pools/<str:name>/champions/", returns=shapes.reign, filters=filters.Unfiltered)
def champion_history(_call: Call, name: str) -> QuerySet[Reign]:
    """Oldest first."""
    return pools.resolve(name).reigns.all()


@endpoint("GET", "leaderboard/", takes=LeaderboardQuery, returns=shapes.standing, many=True)
def leaderboard(call: Call) -> list[standings.Standing]:
    return standings.leaderboard(pools.resolve(call.data.pop("pool", None)), **call.data)


@endpoint("GET", "crosstable/", takes=CrosstableQuery, returns=shapes.head_to_head, many=True)
def crosstable(call: Call) -> list[standings.Record]:
    pool = pools.resolve(call.data.pop("pool", None), call.data.get("engine"))
    return standings.crosstable(pool, **call.data)
