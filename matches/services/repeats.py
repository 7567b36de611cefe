"""Which games repeat an earlier one, and so which of them the fit may use."""

from collections.abc import Sequence

from matches.models import Batch, Match

_LOOKUP_SIZE = 900


def mark(batch: Batch, matches: Sequence[Match]) -> None:
    """Set `repeat` and `evidence` on match objects that are about to be completed.

    A repeat is still evidence if the game it repeats is not, as after an unrated run.
    """
    prints = list({match.fingerprint for match in matches} - {None})
    seen: dict[int | None, bool] = {}
    for start in range(0, len(prints), _LOOKUP_SIZE):
        same = Match.objects.filter(fingerprint__in=prints[start : start + _LOOKUP_SIZE])
        for value, status, evidence in same.values_list(
            "fingerprint", "status", "evidence"
        ).distinct():
            if status == Match.Status.COMPLETED:
                seen[value] = seen.get(value, False) or evidence
    for match in matches:
        match.repeat = match.fingerprint in seen
        match.evidence = batch.feeds_fit and not seen.get(match.fingerprint, False)
        if match.fingerprint is not None:
            seen[match.fingerprint] = seen.get(match.fingerprint, False) or match.evidence
