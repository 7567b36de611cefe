"""Counts the self-play games that repeat an earlier game, in constant space.

Games arrive in shards, which are the sets of games that a worker reports at once. A game is
identified by its fingerprint, a hash. Repeats within one shard are counted exactly. Repeats between
shards are estimated from the lowest fingerprints, which are a random sample of the distinct games
(a bottom-k sketch, as in Bar-Yossef et al., 2002). The count is therefore exact until the sample is
full, and it is always 0 if no game repeats.
"""

from collections import Counter
from collections.abc import Collection, Sequence

SAMPLE_SIZE = 4096

Sample = list[list[int]]
"""The lowest fingerprints so far, each as `[fingerprint, number of shards that have it]`."""


def with_shard(sample: Sequence[Sequence[int]], fingerprints: Collection[int]) -> Sample:
    """Return a new sample that also covers a shard with these `fingerprints`."""
    shards = Counter({entry[0]: entry[1] for entry in sample})
    shards.update(set(fingerprints))
    return [[fingerprint, shards[fingerprint]] for fingerprint in sorted(shards)[:SAMPLE_SIZE]]


def estimate(games: int, distinct_in_shards: int, sample: Sequence[Sequence[int]]) -> int:
    """Estimate how many of a run's `games` are repeats.

    `distinct_in_shards` is the number of distinct games within each shard, summed over all shards.
    `sample` is what `with_shard` returned for the latest shard.
    """
    sampled = sum(seen for _, seen in sample)
    return games - round(distinct_in_shards * len(sample) / sampled) if sampled else 0
