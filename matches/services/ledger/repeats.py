"""Which games repeat an earlier one, and so which of them the fit may use.

Of the games that repeat each other, a rating list uses one. Callers hold the pool's lock.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from matches.models import Batch, Match
from matches.services.ledger import lists, tallies
from registry.models import Pool


class _Evidence:
    """The games that each rating list has already."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._taken: set[tuple[int, str]] = set()

    @cached_property
    def _own(self) -> str:
        return lists.own_key(self._pool)

    def take(self, fingerprint: int | None, rating_list: str) -> bool:
        """Count a game. False if its list had the same one."""
        if fingerprint is None:
            return True
        if not lists.is_stated(rating_list):
            rating_list = lists.counted_in(rating_list, self._own)
        game = (fingerprint, rating_list)
        is_new = game not in self._taken
        self._taken.add(game)
        return is_new

    def admits(self, batch: Batch, match: Match) -> bool:
        """Return whether the fit is to use a game, and count it.

        A game that passed a test keeps its repeats out of the fit, or its luck would come back.
        """
        if not (batch.feeds_fit or batch.passed):
            return False
        return self.take(match.fingerprint, match.rating_list) and batch.feeds_fit


def mark(batch: Batch, matches: Sequence[Match]) -> None:
    """Set `repeat` and `evidence` on match objects that are about to be completed.

    A repeat is still evidence if the game it repeats is not, as after an unrated run, an
    exclusion, or a run under other conditions.
    A repeat of a game that passed a test is never evidence.
    """
    evidence, played = _Evidence(batch.pool), set()
    for fingerprint, rating_list, is_taken in Match.objects.completed_like(_fingerprints(matches)):
        played.add(fingerprint)
        if is_taken:
            evidence.take(fingerprint, rating_list)
    for match in matches:
        match.repeat = match.fingerprint in played
        match.evidence = evidence.admits(batch, match)
        if match.fingerprint is not None:
            played.add(match.fingerprint)


def review(pool: Pool, matches: Iterable[Match]) -> None:
    """Choose the evidence anew among the games that are like these."""
    for some in Match.objects.in_chunks("fingerprint", _fingerprints(matches)):
        evidence, changed = _Evidence(pool), []
        for match in some.select_related("batch").locked():
            if match.status == Match.Status.COMPLETED and not match.exclusion:
                wanted = evidence.admits(match.batch, match)
                if wanted != match.evidence:
                    changed.append(match)
        for batch, own in _by_batch(changed):
            with tallies.following(batch, own):
                for match in own:
                    match.evidence = not match.evidence
                Match.objects.update_rows(own, "evidence")


def withdraw(batch: Batch, most: int) -> list[Match]:
    """Take up to `most` of a passed batch's games out of the fit, and return them."""
    some = batch.matches.filter(evidence=True).values_list("pk", flat=True)[:most]
    matches = Match.objects.filter(pk__in=list(some)).locked()
    with tallies.following(batch, matches):
        for match in matches:
            match.evidence = False
        Match.objects.update_rows(matches, "evidence")
    return matches


def identify(match: Match, fingerprint: int | None) -> None:
    """Give a locked match the fingerprint of a record that came after its result."""
    earlier = Match(fingerprint=match.fingerprint)
    match.fingerprint = fingerprint
    completed = match.status == Match.Status.COMPLETED
    if completed and fingerprint is not None:
        twins = Match.objects.filter(fingerprint=fingerprint).values_list("status", flat=True)
        with tallies.following(match.batch, [match]):
            match.repeat = Match.Status.COMPLETED in twins
    Match.objects.update_rows([match], "fingerprint", "repeat")
    if completed:
        review(match.pool, [earlier, match])


def tell_apart(twins: Sequence[Match]) -> None:
    """Make games of their own of these locked ones, which were taken for one another."""
    for batch, own in _by_batch(twins):
        with tallies.following(batch, own):
            for match in own:
                match.fingerprint, match.repeat = None, False
                match.evidence = batch.feeds_fit and match.status == Match.Status.COMPLETED
            Match.objects.update_rows(own, "fingerprint", "repeat", "evidence")


def _fingerprints(matches: Iterable[Match]) -> set[int]:
    return {match.fingerprint for match in matches if match.fingerprint is not None}


def _by_batch(matches: Sequence[Match]) -> Iterable[tuple[Batch, list[Match]]]:
    grouped: defaultdict[Batch, list[Match]] = defaultdict(list)
    for match in matches:
        grouped[match.batch].append(match)
    return grouped.items()
