"""Where a rank's record batches lie. `RowService.java` is the JVM's side.

The file has no name, so it ends with the process. The system keeps what it can of it in memory.
"""

from __future__ import annotations

import contextlib
import enum
import json
import mmap
import os
import struct
import tempfile
import threading
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np

from gradring._errors import GradringError
from gradring._rows.columns import Array
from gradring._rows.deal import Deal
from gradring._worker.rank import Rank

# Not from the machine's memory: the window shapes a shuffle, which must repeat on any machine.
_USUAL_WINDOW_BYTES = 256 << 20


class _Command(enum.IntEnum):
    OPEN = 0
    LOAD = 1
    DEAL = 2
    FETCH = 3
    APPEND = 4


class Loaded(NamedTuple):
    """The rows of one input that Spark gave this rank."""

    storage: Storage
    sum_of_hashes: int
    row_bytes: int


class Files:
    """Has the JVM write a rank's inputs. All ranks make the same calls."""

    def __init__(self, rank: Rank) -> None:
        self._rank = rank
        self._opened = 0

    def load(self, is_dealt: list[bool]) -> list[Loaded]:
        """Takes for each input whether `deal` will be called for it."""
        files = [self._open() for _ in is_dealt]
        written = _ask(self._rank, _Command.LOAD, 0, is_dealt)
        return [
            Loaded(file.filled(its["batches"]), its["sumOfHashes"], its["rowBytes"])
            for file, its in zip(files, written)
        ]

    def deal(self, input_number: int, deal: Deal) -> Storage:
        file = self._open()
        rule = {"rows": deal.rows, "shards": deal.shards, "turns": deal.turns}
        arguments = {"input": input_number, "deal": rule}
        return file.filled(_ask(self._rank, _Command.DEAL, file.number, arguments))

    def _open(self) -> Storage:
        """The process owns the file."""
        rank, number = self._rank, self._opened
        self._opened += 1
        if rank.encrypts_files:
            memory = open(_ask(rank, _Command.OPEN, number, ""), "r+b")  # noqa: SIM115
            return _Decrypted(rank, number, memory)
        folders = os.environ["SPARK_LOCAL_DIRS"].split(",")
        file = tempfile.TemporaryFile(dir=folders[rank.comm.local_rank % len(folders)])  # noqa: SIM115
        _ask(rank, _Command.OPEN, number, f"/proc/{os.getpid()}/fd/{file.fileno()}")
        return Storage(rank, number, file)


def _ask(rank: Rank, command: _Command, file: int, arguments: object) -> Any:
    content = arguments if isinstance(arguments, bytes) else json.dumps(arguments).encode()
    return json.loads(rank.request("rows", struct.pack(">Bi", command, file) + content))


class Storage:
    """A file of record batches, end to end."""

    def __init__(self, rank: Rank, number: int, file: IO[bytes]) -> None:
        self._rank = rank
        self._file = file
        self.number = number
        self.window_bytes = rank.data_memory or _USUAL_WINDOW_BYTES
        # The start and the size of each batch that the JVM wrote, in the order of their rows.
        self.places: Array = np.empty((0, 2), np.int64)
        self.size = 0

    def filled(self, places: list[dict[str, int]]) -> Storage:
        pairs = [(place["start"], place["size"]) for place in places]
        self.places = np.array(pairs, np.int64).reshape(-1, 2)
        self.size = int(self.places[:, 1].sum())
        self._file.truncate(self.size)
        return self

    def fits_window(self) -> bool:
        return self.size <= self.window_bytes

    def map(self) -> mmap.mmap:
        # An empty file cannot be mapped.
        descriptor = self._file.fileno() if self.size else -1
        return mmap.mmap(descriptor, self.size or mmap.PAGESIZE, access=mmap.ACCESS_READ)

    def reading(
        self, starts: Array, sizes: Array, batches: Array
    ) -> contextlib.AbstractContextManager[object]:
        """Within it, those of the batches can be read from a mapping."""
        return contextlib.nullcontext()

    def move_window(self, memory: mmap.mmap, starts: Array, sizes: Array) -> None:
        """Lets go of what has been read, and has the disk read these batches in whole pieces."""
        memory.madvise(mmap.MADV_DONTNEED)
        for start, size in zip(starts.tolist(), sizes.tolist()):
            os.posix_fadvise(self._file.fileno(), start, size, os.POSIX_FADV_WILLNEED)

    def read(self, start: int, size: int) -> bytes:
        return os.pread(self._file.fileno(), size, start)

    def append(self, batch: bytes) -> None:
        _ask(self._rank, _Command.APPEND, self.number, batch)
        self.size += len(batch)


class _Decrypted(Storage):
    """The file is in memory, and has holes where the JVM has yet to decrypt a batch into it."""

    def __init__(self, rank: Rank, number: int, file: IO[bytes]) -> None:
        super().__init__(rank, number, file)
        self._present: set[int] = set()
        self._lock = threading.Lock()
        self._owner = os.getpid()

    @contextlib.contextmanager
    def reading(self, starts: Array, sizes: Array, batches: Array) -> Iterator[object]:
        wanted = np.unique(batches)
        with self._lock:
            self._fetch(list(zip(starts[wanted].tolist(), sizes[wanted].tolist())))
            yield None

    def move_window(self, memory: mmap.mmap, starts: Array, sizes: Array) -> None:
        with self._lock:
            self._forget()

    def read(self, start: int, size: int) -> bytes:
        with self._lock:
            self._forget()
            self._fetch([(start, size)])
            return super().read(start, size)

    def append(self, batch: bytes) -> None:
        start = self.size
        super().append(batch)
        self._file.truncate(self.size)
        if self.fits_window():
            self._fetch([(start, len(batch))])

    def _fetch(self, places: list[tuple[int, int]]) -> None:
        self._require_owner()
        if missing := [place for place in places if place[0] not in self._present]:
            wanted = [{"start": start, "size": size} for start, size in missing]
            _ask(self._rank, _Command.FETCH, self.number, wanted)
            self._present.update(start for start, _ in missing)

    def _forget(self) -> None:
        self._require_owner()
        if not self.fits_window():
            self._present.clear()
            self._file.truncate(0)
            self._file.truncate(self.size)

    def _require_owner(self) -> None:
        if os.getpid() != self._owner and not self.fits_window():
            raise GradringError(
                f"Cannot read rows in a process that the worker started: their {self.size} bytes"
                " are encrypted, and more than one window. Raise spark.gradring.dataMemory"
            )
