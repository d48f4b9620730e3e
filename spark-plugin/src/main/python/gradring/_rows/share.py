"""The rows that a rank has, and how chosen ones are read."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gradring._rows.columns import Array, Source, Table
from gradring._rows.storage import Storage


@dataclass(frozen=True)
class Share:
    """A rank's rows, numbered in the order of their record batches."""

    table: Table
    source: Source
    storage: Storage
    # Of each record batch: its place in the file, its bytes there, and its rows.
    starts: Array
    sizes: Array
    rows: Array
    # The number of each one's first row.
    firsts: Array

    @property
    def window_bytes(self) -> int:
        return self.storage.window_bytes

    def take(self, rows: Array) -> dict[str, Array]:
        batch = np.searchsorted(self.firsts, rows, "right") - 1
        with self.storage.reading(self.starts, self.sizes, batch):
            return self.table.take(self.source, batch, rows - self.firsts[batch])

    def take_scattered(self, rows: Array) -> dict[str, Array]:
        """As `take`, for rows that need not lie in one window. It goes through the file once."""
        if self.storage.fits_window() or not len(rows):
            return self.take(rows)
        order = np.argsort(rows)
        batch = np.searchsorted(self.firsts, rows[order], "right") - 1
        part = np.cumsum(self.sizes)[batch] * 2 // self.window_bytes
        pieces = []
        for chosen in np.split(rows[order], np.flatnonzero(np.diff(part)) + 1):
            self.move_window(batch[:0])
            pieces.append(self.take(chosen))
        back = np.argsort(order)
        return {name: np.concatenate([its[name] for its in pieces])[back] for name in pieces[0]}

    def move_window(self, batches: Array) -> None:
        self.storage.move_window(self.source.memory, self.starts[batches], self.sizes[batches])
