"""The order of a rank's rows in an epoch."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.random import RandomState

from gradring._rows.columns import Array, ranges
from gradring._rows.share import Share

# A window mixes at least so many stretches of neighbouring rows.
_STRETCHES_IN_WINDOW = 128
_ROW_NUMBER_BYTES = 8


def in_order(share: Share, seed: list[int] | None, skipped: int) -> Iterator[Array]:
    """The rows' numbers after the first `skipped`, a window at a time.

    Rows that fit one window are shuffled as a whole. Of more, each window takes stretches from all
    over the file and shuffles those, so the disk reads whole pieces.
    """
    sizes = share.sizes + _ROW_NUMBER_BYTES * share.rows
    windows = -(-int(sizes.sum()) // share.window_bytes)
    if windows <= 1:
        rows = int(share.rows.sum())
        yield (_permutation(seed, 0, rows) if seed else np.arange(rows))[skipped:]
        return

    cuts = np.minimum(share.rows, -(-sizes * _STRETCHES_IN_WINDOW // share.window_bytes))
    batch, cut = np.repeat(np.arange(len(cuts)), cuts), ranges(np.zeros_like(cuts), cuts)
    if seed:
        order = _permutation(seed, 0, len(batch))
        batch, cut = batch[order], cut[order]
    starts = share.rows[batch] * cut // cuts[batch]
    lengths = share.rows[batch] * (cut + 1) // cuts[batch] - starts
    filled = np.cumsum(sizes[batch] // cuts[batch])
    ends = np.searchsorted(filled, filled[-1] // windows * np.arange(1, windows), "right")
    for number, window in enumerate(np.split(np.arange(len(batch)), ends), 1):
        rows = int(lengths[window].sum())
        if skipped < rows:
            share.move_window(np.unique(batch[window]))
            numbers = ranges(share.firsts[batch[window]] + starts[window], lengths[window])
            yield (numbers[_permutation(seed, number, rows)] if seed else numbers)[skipped:]
        skipped = max(0, skipped - rows)


def _permutation(seed: list[int], stream: int, length: int) -> Array:
    # Only this generator is promised to give the same numbers in every version of NumPy.
    return RandomState([*seed, stream]).permutation(length)
