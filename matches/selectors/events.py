"""Searching the audit log."""

import re

from django.db.models import Q, QuerySet

from matches import experiments
from matches.models import Run
from registry.models import Event

TITLE_LENGTH = 200
_RUN_NOUNS = ("run", "import", *(request.NOUN for request in experiments.requests().values()))
_TERM = re.compile(
    rf"""
      " ([^"]+) "                                                     # "too hot"
    | ( (?:{"|".join(_RUN_NOUNS)}|batch|match|book|recipient) [ ] [0-9]+ )
      (?!\S)                                                          # comparison 1
    | (\S+?) :? (?!\S)                                                # any other word
    """,
    re.VERBOSE | re.IGNORECASE,
)
"""Matches one search term: `run 7 "too hot" paused:` has `run 7`, `too hot` and `paused`."""
_SEARCHED = ("action", "subject", "actor", "detail", "reason")


def title(event: Event) -> str:
    """Return the event's title, such as "Run finished: run 7", cut to `TITLE_LENGTH`."""
    return f"{event.action.capitalize()}: {event.subject}"[:TITLE_LENGTH]


def other_names(subject: str) -> list[str]:
    """Return every subject that names the same row as `subject`, such as "run 7" and "gate 7".

    Only runs have several names. Any other subject is returned alone.
    """
    noun, _, number = subject.lower().partition(" ")
    if noun not in _RUN_NOUNS or not number.isdecimal() or len(number) > 18:
        return [subject]
    run = Run.objects.filter(pk=int(number)).first()
    names = [f"run {number}", str(run).lower()] if run else []
    return names if subject.lower() in names else [subject]


def search(events: QuerySet[Event], text: str) -> QuerySet[Event]:
    """Return the `events` whose title is `text`, or else those that contain all its words.

    A number does not match part of a longer number. A quoted phrase counts as one word, and so does
    a name such as `run 7`.
    """
    action, _, subject = text.strip().partition(": ")
    is_cut = len(text.strip()) == TITLE_LENGTH
    titled = Q(subject__startswith=subject) if is_cut else Q(subject=subject)
    titled &= Q(action=action.lower())
    if subject and Event.objects.filter(titled).exists():
        return events.filter(titled)
    for groups in _TERM.findall(" ".join(text.split())):
        term = "".join(groups)
        lookups = {"icontains": term}
        if re.fullmatch("(.* )?[0-9]+", term):
            # SQLite runs a regular expression in Python, so `icontains` narrows the rows first.
            lookups["iregex"] = f"(^|[^0-9]){re.escape(term)}([^0-9]|$)"
        found = Q(subject__in=other_names(term))
        for field in _SEARCHED:
            found |= Q(**{f"{field}__{lookup}": value for lookup, value in lookups.items()})
        events = events.filter(found)
    return events
