"""Which games repeat an earlier one, and so which of them the fit may use.

Of the games that repeat each other, a rating list uses one. Callers hold the pool's lock.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from matches.models import Match, Stage, bulk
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

    def admits(self, match: Match) -> bool:
        """Return whether the match is its list's first game with these moves, and remember it.

        A game of a passed test can be that first game, although the fit leaves it out. Its repeats
        then stay out too, because they would bring the test's luck back into the fit.
        """
        return match.kind != Match.Kind.UNRATED and self.take(match.fingerprint, match.rating_list)


def mark(pool: Pool, matches: Sequence[Match]) -> None:
    """Set `repeat` and `evidence` on match objects that are about to be completed.

    A repeat is still evidence if the game it repeats is not, as after an unrated run, an
    exclusion, or a run under other conditions.
    """
    evidence, played = _Evidence(pool), set()
    for some in bulk.in_parts(Match.objects.completed(), "fingerprint", fingerprints(matches)):
        kinds = some.values_list("fingerprint", "rating_list", "evidence", "exclusion").distinct()
        for fingerprint, rating_list, is_evidence, exclusion in kinds:
            played.add(fingerprint)
            if is_evidence and not exclusion:
                evidence.take(fingerprint, rating_list)
    for match in matches:
        match.repeat = match.fingerprint in played
        match.evidence = evidence.admits(match)
        if match.fingerprint is not None:
            played.add(match.fingerprint)


def review(pool: Pool, fingerprints: Iterable[int]) -> None:
    """Decide anew which of the games with these fingerprints are repeats, and which evidence."""
    merged = None
    for some in bulk.in_parts(Match.objects.completed(), "fingerprint", fingerprints):
        merged = pool.merged_players() if merged is None else merged
        evidence, played = _Evidence(pool), set()
        twins = some.locked()
        with tallies.following(twins):
            for match in twins:
                match.repeat = match.fingerprint in played
                played.add(match.fingerprint)
                if is_between_merged(match.white_id, match.black_id, merged):
                    match.evidence = False
                elif not match.exclusion:
                    match.evidence = evidence.admits(match)
            bulk.update(twins, "repeat", "evidence")


def is_between_merged(white: str, black: str, merged: Mapping[str, str]) -> bool:
    """Return whether two engines are one player. `merged` is `Pool.merged_players()`."""
    return white != black and merged.get(white, white) == merged.get(black, black)


def players(white: str, black: str, merged: Mapping[str, str]) -> tuple[str, str]:
    """Return the two IDs that the fingerprint of a game of these engines is made of."""
    if is_between_merged(white, black, merged):
        return white, black
    return merged.get(white, white), merged.get(black, black)


def identify(match: Match, fingerprint: int | None) -> None:
    """Give a locked match the fingerprint of a record that came after its result."""
    changed = {match.fingerprint, fingerprint} - {None}
    twins = Match.objects.filter(fingerprint__in=changed).exclude(pk=match.pk)
    if match.stage_id in twins.exclude(stage=None).values_list("stage", flat=True):
        Stage.objects.rewind_for([match])
    match.fingerprint = fingerprint
    match.save(update_fields=["fingerprint"])
    if match.status == Match.Status.COMPLETED:
        if fingerprint is None:
            tell_apart([match])
        review(match.pool, filter(None, changed))


def tell_apart(twins: Sequence[Match]) -> None:
    """Make games of their own of these locked ones, which were taken for one another."""
    Stage.objects.rewind_for([match for match in twins if match.repeat])
    with tallies.following(twins):
        for match in twins:
            match.fingerprint, match.repeat = None, False
            is_completed = match.status == Match.Status.COMPLETED
            match.evidence = is_completed and match.kind != Match.Kind.UNRATED
        bulk.update(twins, "fingerprint", "repeat", "evidence")


def fingerprints(matches: Iterable[Match]) -> set[int]:
    return {match.fingerprint for match in matches if match.fingerprint is not None}
