"""The runs that are being played or wait for workers, as a person would list them."""

from django.db.models import Case, F, Max, OuterRef, Q, QuerySet, Subquery, When

from matches.models import Run, queue


def in_order() -> QuerySet[Run]:
    """Those in play, then the others as `ordering` would hand them out, then the paused."""
    active = Q(status=Run.Status.ACTIVE)
    playing = set(queue.games_in_play())
    rivals = Run.objects.filter(active, rated=True, pool=OuterRef("pool")).order_by().values("pool")
    most_urgent = Subquery(rivals.annotate(highest=Max("priority")).values("highest"))
    return Run.objects.filter(active | Q(status=Run.Status.PAUSED)).order_by(
        Case(
            When(~active, then=3),
            When(pk__in=playing - {None}, then=0),
            When(manual=True, then=2),
            default=1,
        ),
        # A rated batch holds up every rated run of its pool, so it is as urgent as any of them.
        Case(When(active, rated=True, then=most_urgent), default=F("priority")).desc(),
        "-priority",
        F("seconds_used").asc(nulls_first=True),
        "id",
    )
