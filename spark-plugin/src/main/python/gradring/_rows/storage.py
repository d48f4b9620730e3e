"""Where a rank's record batches lie. `RowService.java` is the JVM's side.

The file has no name, so it ends with the process. The system keeps what it can of it in memory.
"""

from __future__ import annotations

import contextlib
import enum
import mmap
import os
import struct
import tempfile
import threading
from collections.abc import Iterator
from typing import IO

import numpy as np

from gradring._errors import GradringError
from gradring._rows.columns import Array
from gradring._worker.rank import Rank

# Not from the machine's memory: the window shapes a shuffle, which must repeat on any machine.
_USUAL_WINDOW_BYTES = 256 << 20


class _Command(enum.IntEnum):
    LOAD = 0
    FETCH = 1
    APPEND = 2
    CREATE_MEMORY = 3


def load_storage(rank: Rank) -> Storage:
    """Has the JVM write the rank's input."""
    if rank.encrypts_files:
        memory = rank.request("rows", bytes([_Command.CREATE_MEMORY]))
        return _Decrypted(rank, open(memory, "r+b"))  # noqa: SIM115 - the process owns it.
    folders = os.environ["SPARK_LOCAL_DIRS"].split(",")
    folder = folders[rank.comm.local_rank % len(folders)]
    return Storage(rank, tempfile.TemporaryFile(dir=folder))  # noqa: SIM115 - the process owns it.


class Storage:
    """A file of record batches, end to end."""

    def __init__(self, rank: Rank, file: IO[bytes]) -> None:
        self._rank = rank
        self._file = file
        path = f"/proc/{os.getpid()}/fd/{file.fileno()}"
        numbers = np.frombuffer(self._request(_Command.LOAD, path.encode()), ">i8").tolist()
        self.window_bytes: int = numbers[0] or _USUAL_WINDOW_BYTES
        self.sum_of_hashes: int = numbers[1]
        self.loaded_sizes: list[int] = numbers[2:]
        self.size = sum(self.loaded_sizes)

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
        self._request(_Command.APPEND, struct.pack(">q", self.size) + batch)
        self.size += len(batch)

    def _request(self, command: _Command, arguments: bytes) -> bytes:
        return self._rank.request("rows", bytes([command]) + arguments)


class _Decrypted(Storage):
    """The file is in memory, and has holes where the JVM has yet to decrypt a batch into it."""

    def __init__(self, rank: Rank, file: IO[bytes]) -> None:
        super().__init__(rank, file)
        self._present: set[int] = set()
        self._lock = threading.Lock()
        self._owner = os.getpid()
        file.truncate(self.size)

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
        if self._fits_window():
            self._fetch([(start, len(batch))])

    def _fits_window(self) -> bool:
        return self.size <= self.window_bytes

    def _fetch(self, places: list[tuple[int, int]]) -> None:
        self._require_owner()
        if missing := [place for place in places if place[0] not in self._present]:
            self._request(_Command.FETCH, np.array(missing, ">i8").tobytes())
            self._present.update(start for start, _ in missing)

    def _forget(self) -> None:
        self._require_owner()
        if not self._fits_window():
            self._present.clear()
            self._file.truncate(0)
            self._file.truncate(self.size)

    def _require_owner(self) -> None:
        if os.getpid() != self._owner and not self._fits_window():
            raise GradringError(
                f"Cannot read rows in a process that the worker started: their {self.size} bytes"
                " are encrypted, and more than one window. Raise spark.gradring.dataMemory"
            )
