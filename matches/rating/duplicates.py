"""Counts the games that repeat an earlier one, in constant space.

A game is known by its fingerprint, which is a hash. Repeats within one shard are counted exactly.
Repeats between shards are counted among the lowest fingerprints, which are a random sample of the
distinct games (a bottom-k sketch, as in Bar-Yossef et al., 2002). So the count is exact until the
sample is full, and it is never above 0 if no game repeats.
"""

from collections import Counter
from collections.abc import Collection, Sequence

SAMPLE_SIZE = 4096

Sample = list[list[int]]
"""The lowest fingerprints, each with the number of shards that have it."""


def with_shard(sample: Sequence[Sequence[int]], fingerprints: Collection[int]) -> Sample:
    shards = Counter({entry[0]: entry[1] for entry in sample})
    shards.update(set(fingerprints))
    return [[fingerprint, shards[fingerprint]] for fingerprint in sorted(shards)[:SAMPLE_SIZE]]


def estimate(games: int, distinct_in_shards: int, sample: Sequence[Sequence[int]]) -> int:
    """Return how many games are repeats. `distinct_in_shards` is a sum over all the shards."""
    sampled = sum(seen for _, seen in sample)
    return games - round(distinct_in_shards * len(sample) / sampled) if sampled else 0
