"""How the rows lie among the ranks for shuffles, and which of them each step takes.

The table is sorted by a hash of each row's values, so neither its order nor its partitions matter.
It is then dealt out in *rounds*, a row to each of a number of *shards*. A step takes its rows from
one shard after the other, and so is the same on any number of ranks.

The ranks own the shards in turn, and so have nearly equal parts of every step. Where shards are
left over, those are *loose*: their rows go to the ranks in turn. `Deal.java` deals by this rule.

A stored position counts on all of this, so the numbers here must not change.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import RandomState

from gradring._rows.columns import Array, ranges

# Numbers with many divisors, so that few numbers of ranks leave loose shards.
_SHARDS = (1, 2, 6, 12, 24, 120, 840, 6720)
# A large table is shuffled a window at a time, so that the disk reads whole stretches of rounds.
_STRETCH_BYTES = 2 << 20
_MAX_STRETCHES = 1 << 14
_STRETCHES_IN_WINDOW = 128
_ROWS_AT_ONCE = 1 << 16


class Deal(NamedTuple):
    rows: int
    # Of all rows, in Spark's format.
    row_bytes: int
    # The ranks, in the order in which they are dealt to. The first get the odd rows.
    turns: list[int]

    @property
    def shards(self) -> int:
        """Few enough that each has many rows to shuffle."""
        return max(count for count in _SHARDS if count == 1 or count * count <= 4 * self.rows)

    def steps(self, rank: int, size: int, seed: list[int], first: int) -> Iterator[Array]:
        """For each step of `size` rows from `first` on, the rank's own, by their numbers there."""
        places = numbers = np.empty(0, np.int64)
        start = first * size
        for more_places, more_numbers, known in self._own(self.turns.index(rank), seed, start):
            places, numbers = np.append(places, more_places), np.append(numbers, more_numbers)
            ends = np.arange(start + size, known + (size if known == self.rows else 1), size)
            cuts = [0, *np.searchsorted(places, ends).tolist()]
            for begin, end in zip(cuts, cuts[1:]):
                yield numbers[begin:end]
            places, numbers, start = (
                places[cuts[-1] :],
                numbers[cuts[-1] :],
                start + len(ends) * size,
            )

    def _own(self, turn: int, seed: list[int], start: int) -> Iterator[tuple[Array, Array, int]]:
        """The rank's rows from the place `start` on, in pieces.

        Each piece has their places in the epoch, their numbers on the rank, and the place up to
        which all have now been given.
        """
        shards, ranks = self.shards, len(self.turns)
        rounds, rest = divmod(self.rows, shards)
        owned = shards - shards % ranks
        shard = np.append(np.arange(turn, owned, ranks), np.arange(owned, shards))
        done = 0
        for number, window in enumerate(self._windows(seed), 1):
            # The first shards have a row in the last round, which is short.
            is_last = done + len(window) == rounds
            lengths = len(window) + (is_last & (shard < rest))
            steps = len(window) + (is_last and rest > 0)
            # Only this generator is promised to give the same numbers in every version of NumPy.
            dice = RandomState([*seed, number])
            # All shards follow one order of the rounds, each from a random place in it.
            order = np.append(dice.permutation(window), rounds)
            offsets = dice.randint(1 << 62, size=shards, dtype=np.int64)[shard] % lengths
            stride = max(1, _ROWS_AT_ONCE // max(1, len(shard)))
            for begin in range(max(0, start // shards - done), steps, stride):
                end = min(begin + stride, steps)
                at = np.arange(begin, end)[:, None]
                places = (done + at) * shards + shard
                numbers, is_own = self._numbers(turn, order[(at + offsets) % lengths], shard)
                is_own = is_own & (places >= start) & (places < self.rows)
                yield places[is_own], numbers[is_own], min((done + end) * shards, self.rows)
            done += len(window)

    def _numbers(self, turn: int, rounds: Array, shard: Array) -> tuple[Array, Array | bool]:
        """For rows of the rank's own or of loose shards: their numbers there, if they are its."""
        shards, ranks = self.shards, len(self.turns)
        loose = shards % ranks
        owned = shards - loose
        numbers = rounds * (owned // ranks) + np.minimum(shard, owned) // ranks
        if not loose:
            return numbers, True
        # The loose rows' turns go on from those of the short last round.
        first_own = (turn - min(self.rows % shards, owned)) % ranks
        before = rounds * loose + np.maximum(shard - owned, 0)
        is_own = (shard < owned) | (before % ranks == first_own)
        return numbers + (before + ranks - 1 - first_own) // ranks, is_own

    def _windows(self, seed: list[int]) -> Iterator[Array]:
        """The whole rounds, in groups that are shuffled together."""
        rounds = self.rows // self.shards
        stretches = max(1, min(self.row_bytes // _STRETCH_BYTES, _MAX_STRETCHES, rounds))
        bounds = rounds * np.arange(stretches + 1, dtype=np.int64) // stretches
        order = RandomState([*seed, 0]).permutation(stretches)
        for chosen in np.array_split(order, -(-stretches // _STRETCHES_IN_WINDOW)):
            yield ranges(bounds[chosen], bounds[chosen + 1] - bounds[chosen])
