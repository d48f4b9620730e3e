"""Loads a rank's rows, evens out the ranks' shares, and deals the rows out for shuffles."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from gradring._rows.columns import Array, Lengths, Source, Table, widen
from gradring._rows.deal import Deal
from gradring._rows.reader import Reader
from gradring._rows.rows import Origin, Rows
from gradring._rows.share import Share
from gradring._rows.storage import Files, Storage
from gradring._worker.comm import Communicator
from gradring._worker.rank import Rank


class Input(NamedTuple):
    table: Table
    may_shuffle: bool


class _Survey(NamedTuple):
    """What one rank has of one input."""

    rows: int
    row_bytes: int
    sum_of_hashes: int
    lengths: Lengths


class _Stored(NamedTuple):
    """A record batch in the file. The rank may have given away the rows after the first `rows`."""

    start: int
    size: int
    rows: int
    buffers: Array


def load(rank: Rank, inputs: Sequence[Input], run: str, *, split: bool) -> list[Rows]:
    """Returns the rank's rows of each input. All ranks call it together.

    The two inputs of a `split` are one table, and so have one fingerprint and the same shapes.
    """
    comm, files = rank.comm, Files(rank)
    loaded = files.load([one.may_shuffle for one in inputs])
    plain, own = [], []
    for one, its in zip(inputs, loaded):
        lengths: Lengths = {}
        plain.append(_RowFile(comm, one.table, its.storage, lengths))
        own.append(_Survey(plain[-1].rows(), its.row_bytes, its.sum_of_hashes, lengths))
    by_input: list[tuple[_Survey, ...]] = list(zip(*comm.all_gather_object(own)))

    found = []
    for number, (one, file, of_ranks) in enumerate(zip(inputs, plain, by_input)):
        of_table = sum(by_input, ()) if split else of_ranks
        lengths = {}
        for survey in of_table:
            widen(lengths, survey.lengths)
        counts = tuple(survey.rows for survey in of_ranks)
        file.even_out(counts)
        deal = Deal(sum(counts), sum(its.row_bytes for its in of_ranks), _fullest_first(counts))
        dealt = None
        if one.may_shuffle:
            dealt = _RowFile(comm, one.table, files.deal(number, deal)).share(lengths)
        fingerprint = sum(survey.sum_of_hashes for survey in of_table) % (1 << 64)
        reader = Reader(comm.rank, deal, file.share(lengths), dealt)
        found.append(Rows(comm.rank, comm.size, reader, Origin(run, f"{fingerprint:016x}")))
    return found


def _fullest_first(counts: tuple[int, ...]) -> list[int]:
    return sorted(range(len(counts)), key=lambda rank: -counts[rank])


def _transfers(counts: tuple[int, ...]) -> Iterator[tuple[int, int, int]]:
    """Who gives how many rows to whom, so that no two ranks differ by more than one."""
    each, odd = divmod(sum(counts), len(counts))
    fullest_first = _fullest_first(counts)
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
    """The batches that the JVM wrote. With `lengths` it checks them, and fills that in."""

    def __init__(
        self, comm: Communicator, table: Table, storage: Storage, lengths: Lengths | None = None
    ) -> None:
        self._comm = comm
        self._table = table
        self._schema = table.arrow_schema()
        self._storage = storage
        self._batches: list[_Stored] = []
        memory = storage.map()
        whole = pa.py_buffer(memory)
        starts, sizes = storage.places.T
        mapped = 0
        for batch, (start, size) in enumerate(storage.places.tolist()):
            with storage.reading(starts, sizes, np.array([batch])):
                rows = pa.ipc.read_record_batch(whole.slice(start, size), self._schema).column(0)
                self._batches.append(_Stored(start, size, len(rows), _starts(rows, whole.address)))
                if lengths is not None:
                    table.survey(rows, lengths)
            mapped += size
            if mapped > storage.window_bytes:
                storage.move_window(memory, starts[:0], sizes[:0])
                mapped = 0

    def rows(self) -> int:
        return sum(stored.rows for stored in self._batches)

    def even_out(self, counts: tuple[int, ...]) -> None:
        """Takes each rank's `rows()`."""
        for giver, taker, moved in _transfers(counts):
            if self._comm.rank == giver:
                self._give(moved, taker)
            elif self._comm.rank == taker:
                self._receive(moved, giver)

    def share(self, lengths: Lengths) -> Share:
        places = np.array([stored[:3] for stored in self._batches], np.int64)
        starts, sizes, rows = places.reshape(-1, 3).T
        buffers = np.array([stored.buffers for stored in self._batches], np.int64)
        source = Source(
            self._storage.map(), buffers.reshape(-1, self._table.buffers).T.copy(), lengths
        )
        firsts = np.cumsum(rows) - rows
        return Share(self._table, source, self._storage, starts, sizes, rows, firsts)

    def _give(self, rows: int, taker: int) -> None:
        """Sends the last rows."""
        while rows:
            last = self._batches.pop()
            moved = min(rows, last.rows)
            kept = last.rows - moved
            if kept:
                self._batches.append(last._replace(rows=kept))
            whole = pa.py_buffer(self._storage.read(last.start, last.size))
            message = pa.ipc.read_record_batch(whole, self._schema).slice(kept, moved).serialize()
            self._comm.send(np.array([message.size], np.int64), taker)
            self._comm.send(np.frombuffer(message, np.uint8), taker)
            rows -= moved

    def _receive(self, rows: int, giver: int) -> None:
        size = np.zeros(1, np.int64)
        while rows:
            self._comm.receive(size, giver)
            message = np.empty(size[0], np.uint8)
            self._comm.receive(message, giver)
            whole = pa.py_buffer(message)
            came = pa.ipc.read_record_batch(whole, self._schema).column(0)
            buffers = _starts(came, whole.address - self._storage.size)
            self._batches.append(_Stored(self._storage.size, whole.size, len(came), buffers))
            self._storage.append(message.tobytes())
            rows -= len(came)


def _starts(rows: Any, origin: int) -> Array:
    """Where the array's buffers lie in the file, whose first byte would be at `origin`."""
    return np.array([buffer.address - origin if buffer else 0 for buffer in rows.buffers()])
