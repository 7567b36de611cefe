"""Marking the games that repeat an earlier game, and choosing which of them the fit may use.

Games repeat each other if they have the same fingerprint: the same players, colours, start and
moves. All but the first are marked `repeat`. Each rating list uses one of them, which is marked
`evidence`. Callers hold the pool's lock.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from matches.models import Match, Stage, bulk
from matches.services.ledger import lists, tallies
from registry.models import Pool


class _Evidence:
    """The fingerprints for which each rating list already has a game."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._taken: set[tuple[int, str]] = set()

    @cached_property
    def _own(self) -> str:
        return lists.own_key(self._pool)

    def take(self, fingerprint: int | None, rating_list: str) -> bool:
        """Remember a game, and return whether it is its list's first with this fingerprint.

        A game without a fingerprint always counts as the first.
        """
        if fingerprint is None:
            return True
        if not lists.is_stated(rating_list):
            rating_list = lists.counted_in(rating_list, self._own)
        game = (fingerprint, rating_list)
        is_new = game not in self._taken
        self._taken.add(game)
        return is_new

    def admits(self, match: Match) -> bool:
        """Return whether `match` is evidence, as its list's first such game, and remember it.

        An unrated match is never evidence. A game of a passed test can be, although the fit leaves
        it out. Its repeats then stay out too, because they would bring the test's luck back into
        the fit.
        """
        return match.kind != Match.Kind.UNRATED and self.take(match.fingerprint, match.rating_list)


def mark(pool: Pool, matches: Sequence[Match]) -> None:
    """Set `repeat` and `evidence` on match objects that are about to be completed.

    A repeat is still evidence if its list does not use the earlier game, because that game was
    unrated, was excluded, or had other conditions. The caller saves the matches.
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
    """Recompute and save `repeat` and `evidence` for the completed games with `fingerprints`.

    Call it after such a game was aborted, excluded or changed. The tallies are updated too.
    """
    merged = None
    for some in bulk.in_parts(Match.objects.completed(), "fingerprint", fingerprints):
        merged = pool.merged_players() if merged is None else merged
        evidence, played = _Evidence(pool), set()
        twins = some.locked()
        with tallies.updating(twins):
            for match in twins:
                match.repeat = match.fingerprint in played
                played.add(match.fingerprint)
                if is_between_merged(match.white_id, match.black_id, merged):
                    match.evidence = False
                elif not match.exclusion:
                    match.evidence = evidence.admits(match)
            bulk.update(twins, "repeat", "evidence")


def is_between_merged(white: str, black: str, merged: Mapping[str, str]) -> bool:
    """Return whether two different engines have been merged into one player.

    `merged` is `Pool.merged_players()`.
    """
    return white != black and merged.get(white, white) == merged.get(black, black)


def players(white: str, black: str, merged: Mapping[str, str]) -> tuple[str, str]:
    """Return the IDs to use for `white` and `black` in a game's fingerprint.

    A merged engine is replaced by the one it was merged into, unless that makes both sides the
    same. `merged` is `Pool.merged_players()`.
    """
    if is_between_merged(white, black, merged):
        return white, black
    return merged.get(white, white), merged.get(black, black)


def identify(match: Match, fingerprint: int | None) -> None:
    """Save a new `fingerprint` on a locked match whose record came or changed after its result.

    The games with the old or the new fingerprint are reviewed. The match's stage is rewound if it
    has one of those games.
    """
    changed = {match.fingerprint, fingerprint} - {None}
    twins = Match.objects.filter(fingerprint__in=changed).exclude(pk=match.pk)
    if match.stage_id in twins.exclude(stage=None).values_list("stage", flat=True):
        Stage.objects.rewind_for([match])
    match.fingerprint = fingerprint
    match.save(update_fields=["fingerprint"])
    if match.status == Match.Status.COMPLETED:
        if fingerprint is None:
            unmark_repeats([match])
        review(match.pool, filter(None, changed))


def unmark_repeats(twins: Sequence[Match]) -> None:
    """Clear the fingerprints of locked matches that were wrongly taken for repeats.

    Each then counts as a distinct game. The tallies are updated, and open stages are rewound.
    """
    Stage.objects.rewind_for([match for match in twins if match.repeat])
    with tallies.updating(twins):
        for match in twins:
            match.fingerprint, match.repeat = None, False
            is_completed = match.status == Match.Status.COMPLETED
            match.evidence = is_completed and match.kind != Match.Kind.UNRATED
        bulk.update(twins, "fingerprint", "repeat", "evidence")


def fingerprints(matches: Iterable[Match]) -> set[int]:
    return {match.fingerprint for match in matches if match.fingerprint is not None}
