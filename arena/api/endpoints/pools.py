from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers

from arena import shapes
from arena.api import fields, filters
from arena.api.fields import Body, Flag, Text, text
from arena.api.routing import Call, endpoint
from arena.roles import Role
from matches.selectors import standings
from matches.services.ledger.lists import DECIDING, RatingList
from registry import games
from registry.conditions import CONDITIONS
from registry.models import Pool, Reign
from registry.services import pools


class PoolSettings(Body):
    game = serializers.ChoiceField(list(games.GAMES), required=False)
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


class InList(InPool):
    board = Text(required=False, max_length=100, help_text="In 5D chess.")

    def get_fields(self) -> dict[str, Any]:
        kinds = {int: serializers.IntegerField, bool: serializers.BooleanField, str: Text}
        conditions = {name: CONDITIONS[name] for name in DECIDING}
        return super().get_fields() | {
            name: kinds[condition.kind](required=False, help_text=condition.help)
            for name, condition in conditions.items()
        }


class LeaderboardQuery(InList):
    include_training = serializers.BooleanField(required=False)
    sort = serializers.ChoiceField(standings.SORT_ORDERS, required=False)


class CrosstableQuery(InList):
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


@endpoint("GET", "lists/", takes=InPool, returns=shapes.rating_list, many=True)
def rating_lists(call: Call) -> list[RatingList]:
    """The pool's own rating list, then the others from the largest."""
    return standings.rating_lists(pools.resolve(call.data.get("pool")))


@endpoint("GET", "leaderboard/", takes=LeaderboardQuery, returns=shapes.standing, many=True)
def leaderboard(call: Call) -> list[standings.Standing]:
    """Of the list with the conditions given; without any, the pool's own or else the largest."""
    pool, conditions = pools.resolve(call.data.pop("pool", None)), _take_conditions(call)
    return standings.leaderboard(pool, conditions, **call.data).rows


@endpoint("GET", "crosstable/", takes=CrosstableQuery, returns=shapes.head_to_head, many=True)
def crosstable(call: Call) -> list[standings.HeadToHead]:
    """Of the list with the conditions given; without any, the pool's own or else the largest."""
    pool = pools.resolve(call.data.pop("pool", None), call.data.get("engine"))
    conditions = _take_conditions(call)
    return standings.crosstable(pool, conditions, **call.data).records


def _take_conditions(call: Call) -> dict[str, Any]:
    given = {name: call.data.pop(name) for name in (*DECIDING, "board") if name in call.data}
    if "tc" in given:
        # In an address, a + that is typed as it is arrives as a space.
        given["tc"] = given["tc"].replace(" ", "+")
    return given
