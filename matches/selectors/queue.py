"""The queue as it is shown to users: the runs that are being played, waiting or paused."""

from django.db.models import Case, F, Max, OuterRef, Q, QuerySet, Subquery, When

from matches.models import Run, queue


def in_order() -> QuerySet[Run]:
    """Return the active and paused runs, in the order in which the queue is shown.

    Runs with games in play come first. Then come the runs that wait for workers, in the order in
    which they would get them, then manual runs, and last the paused runs.
    """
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
        # A rated batch blocks every other rated run of its pool, so it takes the highest of their
        # priorities.
        Case(When(active, rated=True, then=most_urgent), default=F("priority")).desc(),
        "-priority",
        F("seconds_used").asc(nulls_first=True),
        "id",
    )
