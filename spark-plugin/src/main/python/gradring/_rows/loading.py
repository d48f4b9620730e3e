"""Loads a rank's rows, and evens out the ranks' shares."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from gradring._rows.columns import Array, Lengths, Source, Table, widen
from gradring._rows.rows import Origin, Rows
from gradring._rows.share import Share
from gradring._rows.storage import load_storage
from gradring._worker.rank import Rank


class _Stored(NamedTuple):
    """A record batch in the file. The rank may have given away the rows after the first `rows`."""

    start: int
    size: int
    rows: int
    buffers: Array


def load(rank: Rank, table: Table, run: str, *, split: bool) -> list[Rows]:
    """Returns the rank's rows. All ranks call it together.

    With `split` there are two: of the rows whose last column is false, and true.
    """
    file = _RowFile(rank, table)
    parts: list[list[_Stored]] = [[], []] if split else [[]]
    lengths: Lengths = {}
    for stored, rows in file.scan():
        table.survey(rows, lengths)
        parts[rows.field(len(table.columns) - 1)[0].as_py() if split else 0].append(stored)

    own_counts = [sum(stored.rows for stored in part) for part in parts]
    surveys = rank.comm.all_gather_object((own_counts, lengths, file.storage.sum_of_hashes))
    all_counts, all_lengths, hashes = zip(*surveys)
    for theirs in all_lengths:
        widen(lengths, theirs)
    origin = Origin(run, f"{sum(hashes) % (1 << 64):016x}")
    counts = list(zip(*all_counts))
    for part, of_part in zip(parts, counts):
        for giver, taker, moved in _transfers(of_part):
            if rank.comm.rank == giver:
                file.give(part, moved, taker)
            elif rank.comm.rank == taker:
                file.receive(part, moved, giver)
    return [
        Rows(rank.comm.rank, rank.comm.size, file.share(part, lengths), sum(of_part), origin)
        for part, of_part in zip(parts, counts)
    ]


def _transfers(counts: tuple[int, ...]) -> Iterator[tuple[int, int, int]]:
    """Who gives how many rows to whom, so that no two ranks differ by more than one."""
    each, odd = divmod(sum(counts), len(counts))
    fullest_first = sorted(range(len(counts)), key=lambda rank: -counts[rank])
    surplus = {rank: counts[rank] - each - (i < odd) for i, rank in enumerate(fullest_first)}
    takers = [rank for rank in fullest_first if surplus[rank] < 0]
    for giver in fullest_first:
        while surplus[giver] > 0:
            taker = takers[-1]
            moved = min(surplus[giver], -surplus[taker])
            yield giver, taker, moved
            surplus[giver] -= moved
            surplus[taker] += moved
            if not surplus[taker]:
                takers.pop()


class _RowFile:
    def __init__(self, rank: Rank, table: Table) -> None:
        self._comm = rank.comm
        self._table = table
        self._schema = table.arrow_schema()
        self.storage = load_storage(rank)

    def scan(self) -> Iterator[tuple[_Stored, Any]]:
        """Each record batch that the JVM wrote, and its rows as an Arrow array."""
        storage = self.storage
        memory = storage.map()
        whole = pa.py_buffer(memory)
        sizes = np.array(storage.loaded_sizes, np.int64)
        starts = np.cumsum(sizes) - sizes
        for batch, (start, size) in enumerate(zip(starts.tolist(), sizes.tolist())):
            with storage.reading(starts, sizes, np.array([batch])):
                rows = pa.ipc.read_record_batch(whole.slice(start, size), self._schema).column(0)
                yield _Stored(start, size, len(rows), _starts(rows, whole.address)), rows
            if start // storage.window_bytes != (start + size) // storage.window_bytes:
                storage.move_window(memory, starts[:0], sizes[:0])

    def give(self, part: list[_Stored], rows: int, taker: int) -> None:
        """Sends the last rows of the part."""
        while rows:
            last = part.pop()
            moved = min(rows, last.rows)
            kept = last.rows - moved
            if kept:
                part.append(last._replace(rows=kept))
            whole = pa.py_buffer(self.storage.read(last.start, last.size))
            message = pa.ipc.read_record_batch(whole, self._schema).slice(kept, moved).serialize()
            self._comm.send(np.array([message.size], np.int64), taker)
            self._comm.send(np.frombuffer(message, np.uint8), taker)
            rows -= moved

    def receive(self, part: list[_Stored], rows: int, giver: int) -> None:
        size = np.zeros(1, np.int64)
        while rows:
            self._comm.receive(size, giver)
            message = np.empty(size[0], np.uint8)
            self._comm.receive(message, giver)
            whole = pa.py_buffer(message)
            came = pa.ipc.read_record_batch(whole, self._schema).column(0)
            buffers = _starts(came, whole.address - self.storage.size)
            part.append(_Stored(self.storage.size, whole.size, len(came), buffers))
            self.storage.append(message.tobytes())
            rows -= len(came)

    def share(self, part: list[_Stored], lengths: Lengths) -> Share:
        starts, sizes, rows = np.array([stored[:3] for stored in part], np.int64).reshape(-1, 3).T
        buffers = np.array([stored.buffers for stored in part], np.int64)
        source = Source(
            self.storage.map(), buffers.reshape(-1, self._table.buffers).T.copy(), lengths
        )
        firsts = np.cumsum(rows) - rows
        return Share(self._table, source, self.storage, starts, sizes, rows, firsts)


def _starts(rows: Any, origin: int) -> Array:
    """Where the array's buffers lie in the file, whose first byte would be at `origin`."""
    return np.array([buffer.address - origin if buffer else 0 for buffer in rows.buffers()])
