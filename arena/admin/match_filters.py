"""The filters of the list of matches.

Together they can select the games behind any count on a page, so that the count can link to them.
"""

import json
from contextlib import suppress
from typing import Any, ClassVar

from django.db.models import Q
from django.http import HttpRequest

from arena.admin.filters import Choices, Filter, PoolFilter, TypedFilter, number
from arena.wording import condition_words
from matches import experiments
from matches.models import Match, Result, Run
from matches.models.match import IN_FIT, WHITE_SCORE
from matches.services.ledger import lists
from registry.games.outcomes import Termination
from registry.models import Engine, Pool


def _engine(request: HttpRequest) -> str:
    """Return the text of the engine filter, on which several other filters depend."""
    return request.GET.get("engine", "").strip()


def _ids(typed: str) -> list[str]:
    """Return the IDs of the engines that the text `typed` means.

    An exact ID gives that engine and those merged into it. Other text gives every engine whose ID
    or name contains it.
    """
    if not (typed := typed.strip()):
        return []
    ids = Engine.objects.values_list("pk", flat=True)
    exact, partly = Q(pk=typed), Q(pk__icontains=typed) | Q(name__icontains=typed)
    return Engine.objects.with_merged(*ids.filter(exact)) or list(ids.filter(partly))


class EngineFilter(TypedFilter):
    title = parameter_name = "engine"
    suggestions = "engine-ids"

    def narrowed(self, request: HttpRequest, rows: Any, value: str) -> Any:
        return rows.involving(*_ids(value))


class OpponentFilter(EngineFilter):
    title = parameter_name = "opponent"

    def narrowed(self, request: HttpRequest, rows: Any, value: str) -> Any:
        opponents = _ids(value)
        if not (own := _ids(_engine(request))):
            return rows.involving(*opponents)
        as_white = Q(white__in=own, black__in=opponents)
        return rows.filter(as_white | Q(white__in=opponents, black__in=own))


class RunFilter(TypedFilter):
    title = parameter_name = "run"

    def narrowed(self, request: HttpRequest, rows: Any, value: str) -> Any:
        return rows.filter(run=number(value.strip()))


class ResultFilter(Filter):
    title = parameter_name = "result"

    def offered(self, request: HttpRequest) -> Choices:
        engine = _engine(request)
        own = [("win", f"won by {engine}"), ("loss", f"lost by {engine}")] if engine else []
        return [*own, *Result.choices]

    def describe(self, value: str) -> str:
        return f"{value}, of no engine" if value in ("win", "loss") else value

    def narrowed(self, request: HttpRequest, rows: Any, value: str) -> Any:
        if value in ("win", "loss"):
            return rows.with_outcome(value, *_ids(_engine(request)))
        return rows.filter(result=value)


class _NamedSets(Filter):
    """A filter whose values are the names of fixed sets of matches."""

    SETS: ClassVar[dict[str, tuple[str, Q]]]
    """The label and the query condition of each set, by the filter's value."""

    def narrowed(self, request: HttpRequest, rows: Any, value: str) -> Any:
        return rows.filter(self.SETS[value][1]) if value in self.SETS else rows.none()

    def describe(self, value: str) -> str:
        return self.SETS[value][0] if value in self.SETS else value


def _of_runs(kind: str) -> Q:
    """Return the condition that a match belongs to a run of this `kind`.

    It uses a subquery, because with a join the database would start by scanning all matches.
    """
    return Q(run__in=Run.objects.filter(kind=kind))


class KindFilter(_NamedSets):
    title = parameter_name = "kind"
    SETS: ClassVar = {
        "rated": ("rated", Q(kind=Match.Kind.RATED)),
        "unrated": ("unrated", Q(kind=Match.Kind.UNRATED, stage=None)),
        **{
            request_class.NOUN: (request_class.NOUN, _of_runs(kind))
            for kind, request_class in experiments.requests().items()
        },
        "tournament": ("tournament", _of_runs(Run.Kind.TOURNAMENT)),
        "imported": ("imported", Q(kind=Match.Kind.IMPORTED)),
    }

    def offered(self, request: HttpRequest) -> Choices:
        return ((name, label) for name, (label, _) in self.SETS.items())


class CountedFilter(_NamedSets):
    """Selects the games that a given tally counts. Only links from those tallies set it."""

    title, parameter_name = "only", "counted"
    _OWN = Q(altered=False)
    # These conditions test the result and not the status. SQLite would otherwise choose the status
    # index, which matches nearly all games.
    _VALID = Q(result__in=tuple(WHITE_SCORE))
    _COMPLETED = _VALID & ~Q(status=Match.Status.REPORTED)
    _RATED = Q(kind__in=(Match.Kind.RATED, Match.Kind.IMPORTED))
    SETS: ClassVar = {
        "rated": (
            "finalized rated and imported games",
            _COMPLETED & _RATED,
        ),
        "unrated": (
            "results of unrated games and tests",
            _VALID & _OWN & Q(exclusion="") & ~_RATED,
        ),
        "fit": ("games in the fit", _COMPLETED & IN_FIT),
        "results": ("games with a result", _VALID),
        "scored": ("results that are not excluded", _VALID & Q(exclusion="")),
        "own": ("engines as they are registered", _OWN),
    }


class ListFilter(Filter):
    """Selects the games of one rating list. The value is the list's key, its conditions as JSON."""

    title, parameter_name = "rating list", "list"

    def describe(self, value: str) -> str:
        with suppress(ValueError, TypeError, AttributeError, RecursionError):
            return condition_words.phrase(json.loads(value)) or "the controller's own settings"
        return value

    def narrowed(self, request: HttpRequest, rows: Any, value: str) -> Any:
        """Return the games of the rating list `value`.

        Games whose conditions are not stated belong to their pool's own list.
        """
        pools = Pool.objects.all()
        if engines := _ids(_engine(request)):
            pools = pools.filter(pk__in=Engine.objects.filter(pk__in=engines).values("pool"))
        wanted = Q(rating_list=value)
        # The value comes from the URL, so it may not be a valid key.
        with suppress(ValueError, TypeError, AttributeError, RecursionError):
            for pool in pools:
                keys = lists.with_key(value, lists.own_key(pool)).keys
                wanted |= Q(rating_list__in=keys, pool=pool)
        return rows.filter(wanted)


class TerminationFilter(Filter):
    title = parameter_name = "termination"

    def offered(self, request: HttpRequest) -> Choices:
        """Return the standard terminations, and any others that controllers have reported."""
        names = dict.fromkeys([*map(str, Termination), *Match.objects.terminations()])
        return ((name, name.replace("_", " ")) for name in names)

    def narrowed(self, request: HttpRequest, rows: Any, value: str) -> Any:
        return rows.filter(termination=value)


class MarkFilter(Filter):
    """Selects forfeits, void games, repeats or excluded games.

    If the engine filter is set, it selects only the forfeits and void games by those engines.
    """

    title = parameter_name = "mark"

    def offered(self, request: HttpRequest) -> Choices:
        by = f" by {engine}" if (engine := _engine(request)) else ""
        faults = {"fault": "forfeit or void", "forfeit": "forfeit", "void": "void"}
        marks = {name: label + by for name, label in faults.items()}
        return (marks | {"repeat": "repeat", "excluded": "excluded"}).items()

    def narrowed(self, request: HttpRequest, rows: Any, value: str) -> Any:
        engines = _ids(_engine(request))
        forfeits, voids = rows.forfeited(*engines), rows.voided(*engines)
        marked = {
            "fault": rows.faulty() & (forfeits | voids),
            "forfeit": forfeits,
            "void": voids,
            "repeat": rows.filter(repeat=True),
            "excluded": rows.filter(exclusion__gt=""),
        }
        return marked.get(value, rows.none())


class BatchFilter(Filter):
    title = parameter_name = "batch"

    def narrowed(self, request: HttpRequest, rows: Any, value: str) -> Any:
        return rows.filter(batch=number(value))


class _FieldFilter(Filter):
    """A filter on the match's field that has the same name as `parameter_name`."""

    def narrowed(self, request: HttpRequest, rows: Any, value: str) -> Any:
        return rows.filter(**{str(self.parameter_name): value})


class WorkerFilter(_FieldFilter):
    title = parameter_name = "worker"


class WhiteFilter(_FieldFilter):
    title = parameter_name = "white"


class BlackFilter(_FieldFilter):
    title = parameter_name = "black"


ALL = (
    EngineFilter,
    OpponentFilter,
    RunFilter,
    ResultFilter,
    KindFilter,
    TerminationFilter,
    MarkFilter,
    "status",
    PoolFilter,
    CountedFilter,
    ListFilter,
    BatchFilter,
    WorkerFilter,
    WhiteFilter,
    BlackFilter,
)
