"""Serializers for pools, their rating lists, their leaderboards and their crosstables."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, ClassVar

from rest_framework import serializers

from arena.api.serializers import base
from arena.api.serializers.base import InputSerializer, OutputSerializer, example
from arena.api.serializers.engines import SHA256
from arena.api.serializers.fields import Flag, Number, Text, Time, text
from arena.api.serializers.runs import RecordAgainstSerializer
from matches.selectors.list_view import View
from matches.selectors.standings import SORT_ORDERS, Standing
from matches.services.ledger.lists import DECIDING
from registry import games
from registry.conditions import CONDITIONS
from registry.inputs.fields import declared
from registry.models import Pool


class PoolSerializer(OutputSerializer):
    name = serializers.CharField()
    game = serializers.SerializerMethodField()
    game_code = serializers.SerializerMethodField(help_text="The SHA-256 of its own code, if any.")
    controller = serializers.CharField()
    champion = serializers.CharField(source="champion_id", allow_null=True)
    anchor = serializers.CharField(source="anchor_id", allow_null=True, help_text="The first.")
    anchors = serializers.SerializerMethodField()
    since = serializers.DateField(source="changes_since", allow_null=True)
    overlap = serializers.BooleanField()
    public = serializers.BooleanField()
    conditions = base.StoredConditionsSerializer()

    def get_game(self, pool: Pool) -> str | None:
        return games.without_code(pool.game) or None

    def get_game_code(self, pool: Pool) -> str | None:
        return games.code_of(pool.game) or None

    def get_anchors(self, pool: Pool) -> dict[str, float]:
        return dict(pool.anchors)


# One entry in the history of a pool's champions.
class ReignSerializer(OutputSerializer):
    engine = serializers.CharField(source="engine_id")
    since = Time()
    cause = serializers.CharField()


# One row of a leaderboard.
class StandingSerializer(OutputSerializer):
    id = serializers.CharField(source="engine.id")
    name = serializers.CharField(source="engine.name")
    rating = serializers.FloatField(source="engine.rating")
    games = serializers.IntegerField(source="rated.games")
    wins = serializers.IntegerField(source="rated.wins")
    draws = serializers.IntegerField(source="rated.draws")
    losses = serializers.IntegerField(source="rated.losses")
    white_games = serializers.IntegerField(source="rated.whites")
    black_games = serializers.SerializerMethodField()
    enabled = serializers.BooleanField(source="engine.enabled")
    training = serializers.BooleanField(source="engine.training")
    pool = serializers.CharField(source="engine.pool.name")
    fitted = serializers.FloatField(source="fitted.rating", allow_null=True)
    error95 = serializers.FloatField(source="fitted.error95", allow_null=True)
    los = serializers.FloatField(
        allow_null=True, help_text="That it is stronger than the next that is shown."
    )
    group = serializers.IntegerField(source="fitted.group", allow_null=True)
    fitted_games = serializers.IntegerField(source="fitted.games", default=0, read_only=True)
    fitted_wins = serializers.IntegerField(source="fitted.wins", default=0, read_only=True)
    fitted_draws = serializers.IntegerField(source="fitted.draws", default=0, read_only=True)
    fitted_losses = serializers.IntegerField(source="fitted.losses", default=0, read_only=True)
    forfeits = serializers.IntegerField()
    voids = serializers.IntegerField()
    champion = serializers.BooleanField()
    was_champion = serializers.BooleanField(help_text="Now or earlier.")
    anchor = serializers.BooleanField()
    step = serializers.IntegerField(source="engine.step", allow_null=True)
    series = serializers.CharField(source="engine.series", allow_null=True)
    order = serializers.IntegerField(help_text="Of its registration in the pool, from 1.")
    meta = serializers.DictField(source="engine.meta")
    updating = serializers.BooleanField(
        source="fit.updating", help_text="The fitted figures lack the latest games. Ask again."
    )
    advantage = serializers.FloatField(source="fit.advantage", help_text="The list's, for White.")
    advantage_error95 = serializers.FloatField(source="fit.advantage_error95")
    draw_rate = serializers.FloatField(source="fit.draw_rate", help_text="The list's.")
    draw_rate_between_equals = serializers.FloatField(source="fit.draw_rate_between_equals")
    conditions = base.StoredConditionsSerializer(source="rating_list.conditions")
    rank = serializers.IntegerField(allow_null=True, help_text="Among the rows that are shown.")
    family = serializers.CharField(source="engine.family")
    imported_games = serializers.IntegerField(source="imported.games")
    fitted_score = serializers.FloatField(source="fitted.score", allow_null=True)
    fitted_draw_rate = serializers.FloatField(source="fitted.draw_rate", allow_null=True)
    average_opponent = serializers.FloatField(source="fitted.average_opponent", allow_null=True)
    since = serializers.DateField(allow_null=True)
    change = serializers.FloatField(
        allow_null=True, help_text="Of `fitted`, against a fit of the games before `since`."
    )
    games_since = serializers.IntegerField(allow_null=True, help_text="Of `fitted_games`.")

    @classmethod
    def as_csv(cls, rows: Iterable[Any]) -> str:
        """Return leaderboard `rows` as CSV.

        Unlike in the JSON, `games` and the results include the imported games.
        """
        return super().as_csv(replace(row, rated=row.played) for row in rows)

    def get_black_games(self, row: Standing) -> int:
        return row.rated.games - row.rated.whites


class RatingListSerializer(OutputSerializer):
    conditions = base.StoredConditionsSerializer()
    flags = serializers.CharField(source="*")
    games = serializers.IntegerField()
    own = serializers.BooleanField()


class HeadToHeadSerializer(RecordAgainstSerializer):
    conditions = base.StoredConditionsSerializer(source="rating_list.conditions")


@example(conditions={"nodes": 1000})
class PoolUpdateSerializer(InputSerializer):
    game = Text(required=False, help_text=games.NAMES)
    game_code = serializers.RegexField(
        SHA256,
        required=False,
        help_text="The hash that `artifacts/` gave for the game's Python file.",
    )
    controller = text()
    champion = text()
    anchor = text(help_text="One anchor, at its start rating. Empty removes all.")
    anchors = serializers.DictField(child=Number(), required=False, help_text="Ratings, by engine.")
    since = text(help_text="Its lists show the change since this day. Empty for none.")
    overlap = Flag(required=False)
    public = Flag(required=False, help_text="Anybody may read its pages at /public/NAME/.")
    conditions = base.PoolConditionsSerializer(required=False)
    reset_conditions = Flag(required=False, help_text="Keep only the conditions given.")
    replace_conditions = Flag(required=False, help_text="The same as `reset_conditions`.")


@example(name="blitz", conditions={"tc": "10+0.1"})
class NewPoolSerializer(PoolUpdateSerializer):
    name = Text()


class PoolQuerySerializer(InputSerializer):
    in_query = True
    pool = text(help_text="By default the only pool with engines, else `default`.")


# The query parameters that select one of a pool's rating lists.
class ListQuerySerializer(PoolQuerySerializer):
    declarations: ClassVar = {name: CONDITIONS[name] for name in DECIDING}
    format = serializers.ChoiceField(("json", "csv"), default="json")
    board = Text(required=False, max_length=100, help_text="In a game that has several.")

    def validate_tc(self, tc: str) -> str:
        """Return `tc` with its `+` restored, since an unescaped `+` in a URL arrives as a space."""
        return tc.replace(" ", "+")


class LeaderboardQuerySerializer(ListQuerySerializer):
    declarations: ClassVar = ListQuerySerializer.declarations | declared(View)
    include_training = serializers.BooleanField(required=False)
    wait = serializers.BooleanField(required=False, help_text="For a fit that is not `updating`.")
    sort = serializers.ChoiceField(SORT_ORDERS, required=False)


class CrosstableQuerySerializer(ListQuerySerializer):
    unrated = serializers.BooleanField(required=False)
    engine = Text(required=False)
