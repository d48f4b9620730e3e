"""Reads a rank's batches from its two copies of the rows: as Spark gave them, and as dealt."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from gradring._rows.columns import Array
from gradring._rows.deal import Deal
from gradring._rows.order import in_order
from gradring._rows.share import Share

Batch = dict[str, Array]

# Small batches are picked from the file together, about so many bytes at a time.
_BYTES_AT_ONCE = 1 << 19
# Rows that are picked from all over a larger file are held three times over, within the window.
_SHARE_OF_WINDOW = 8


class Reader:
    """Both copies have the same number of rows. An input that is never shuffled has only one."""

    def __init__(self, rank: int, deal: Deal, plain: Share, dealt: Share | None) -> None:
        self._rank = rank
        self._deal = deal
        self._plain = plain
        self._dealt = dealt
        self.rows = int(plain.rows.sum())
        self.total = deal.rows
        self.window_bytes = plain.window_bytes

    def batches(
        self, size: int, length: int, first: int, seed: int | None, *, is_dealt: bool
    ) -> Iterator[Batch]:
        """From `first` on, the `length` batches of `size` of this rank's rows."""
        # A rank that is a row short keeps one for its last batch.
        last = max(self.rows - 1, 0)
        starts = (min(index * size, last) for index in range(first, length))
        share = self._shuffled() if is_dealt else self._plain
        words = None if seed is None else [*_words(seed), self._rank]
        return _between(share, words, itertools.chain(starts, [self.rows]))

    def steps(self, size: int, first: int, seed: int | None, order: int) -> Iterator[Batch]:
        """From `first` on, this rank's part of each step of `size` rows over all ranks.

        Each `order` is another shuffle by the same seed.
        """
        if seed is None:
            turn, ranks = self._deal.turns.index(self._rank), len(self._deal.turns)
            places = itertools.chain(range(first * size, self.total, size), [self.total])
            return _between(self._plain, None, (-((turn - place) // ranks) for place in places))
        share = self._shuffled()
        numbers = self._deal.steps(self._rank, size, [*_words(seed), order], first)
        scattered = 0 if share.storage.fits_window() else share.window_bytes // _SHARE_OF_WINDOW
        return _take_together(share, share.take_scattered, numbers, max(_BYTES_AT_ONCE, scattered))

    def any_row(self) -> Batch:
        """It is empty if the rank has none."""
        return self._plain.take(np.arange(min(1, self.rows)))

    def _shuffled(self) -> Share:
        assert self._dealt
        return self._dealt


def _between(share: Share, seed: list[int] | None, bounds: Iterator[int]) -> Iterator[Batch]:
    """The batches between these places in the rank's own order."""

    def numbers() -> Iterator[Array]:
        start = next(bounds)
        windows = in_order(share, seed, start)
        ahead = np.empty(0, np.int64)
        for end in bounds:
            while len(ahead) < end - start:
                ahead = np.concatenate([ahead, next(windows)])
            yield ahead[: end - start]
            ahead, start = ahead[end - start :], end

    return _take_together(share, share.take, numbers(), _BYTES_AT_ONCE)


def _take_together(
    share: Share, take: Callable[[Array], Batch], numbers: Iterator[Array], bytes_at_once: int
) -> Iterator[Batch]:
    stored_row_bytes = int(share.sizes.sum()) // max(int(share.rows.sum()), 1)
    together = 1
    while group := list(itertools.islice(numbers, together)):
        taken = take(np.concatenate(group))
        start = 0
        for rows in group:
            cut = slice(start, start := start + len(rows))
            yield {name: values[cut] for name, values in taken.items()}
        if start:
            # Sparse vectors grow as they are taken, and strings count only as stored.
            row_bytes = sum(values.nbytes for values in taken.values()) // start
            together = max(
                1, bytes_at_once * len(group) // (start * max(row_bytes, stored_row_bytes, 64))
            )


def _words(seed: int) -> list[int]:
    return [seed & 0xFFFFFFFF, seed >> 32 & 0xFFFFFFFF]
